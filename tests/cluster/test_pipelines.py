import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import requests
import xarray as xr
import yaml

from ice.hpc import slurm
from ice.hpc.ray.launcher import cluster as ray_cluster
from ice.stages.status import status

pytestmark = pytest.mark.cluster

AWKWARD = """it's "100%j" $(touch pwned) #1"""


def submit(cluster, ice, kind, stages, *changes):
    folder = cluster.folder(AWKWARD)
    (folder / "job.yaml").write_text(yaml.safe_dump({"settings": f"{kind}.yaml", "stages": stages}))
    (folder / "site.yaml").write_text(yaml.safe_dump({"partition": "debug", "scratch": "tmp", "interface": "lo"}))
    code, said, error = ice("submit", folder / "job.yaml", "--site", folder / "site.yaml", *changes)
    assert code == 0, error
    (folder / f"{kind}.yaml").write_text("the settings were frozen")
    return [cluster.Job(number, folder / kind) for number in re.findall(r"job (\d+)", said)]


@pytest.mark.essential
def test_the_sea_ice_pipeline_equals_one_process(cluster, ice):
    one, both = {"cpus": 1}, {"nodes": 2, "cpus": 1}
    stages = {"evaluate": both, "prepare": one, "explore": one, "train": both, "forecast": one}
    jobs = submit(cluster, ice, "seaice", stages, "prepare.jobs=2", "prepare.cpus=1")
    output, expected = jobs[0].output, cluster.alone / "seaice"
    assert re.search(r"forecast +queued \(", status(output))
    prepare, _, train, _, _ = (job.ends() for job in jobs)

    assert "tls://127.0.0." in prepare.log
    assert len(list((output / "dask-logs").iterdir())) == 2
    assert not slurm.call("squeue", "--noheader")
    xr.testing.assert_identical(*(xr.open_zarr(folder / "cube.zarr") for folder in (output, expected)))
    assert "on 2 workers" in train.log
    assert {path.parent.name for path in output.glob("ray-logs/*/*/raylet.out")} == {"n1", "n2"}
    cluster.assert_same_weights(output)
    pd.testing.assert_frame_equal(*(pd.read_csv(folder / "scores.csv") for folder in (output, expected)), rtol=1e-4)
    assert status(output).count(" done, 0:") == 5
    assert "validation loss" in status(output)
    assert (output / "report.html").exists()
    assert not list(cluster.root.rglob("pwned"))


@pytest.mark.essential
def test_the_melt_pipeline_equals_one_process(cluster, ice):
    both, one = {"nodes": 2, "cpus": 1}, {"cpus": 2}
    jobs = submit(cluster, ice, "melt", {"inventory": one, "train": one, "project": both, "report": one})
    output, expected = [job.ends() for job in jobs][-1].output, cluster.alone / "melt"
    assert "Starting Ray on 2 nodes" in jobs[2].log
    xr.testing.assert_allclose(*(xr.load_dataset(one / "projections.nc") for one in (output, expected)), atol=1e-3)
    for table in ("summary.csv", "uncertainty.csv", "inventory.csv"):
        pd.testing.assert_frame_equal(*(pd.read_csv(folder / table) for folder in (output, expected)), atol=1e-3)
    assert (output / "report.html").exists()


@pytest.mark.essential
@pytest.mark.parametrize("backend", ["ddp", "horovod"])
def test_each_backend_equals_one_process(cluster, backend):
    """Four ranks share batches of 7 unevenly."""
    job = cluster.sbatch("--nodes=2 --cpus-per-task=2", f"seaice train workers=4 training.backend={backend}").ends()
    assert "rank 3 has 1 CPU thread of n" in job.log
    assert f"on 4 workers with {backend}" in job.log
    cluster.assert_same_weights(job.output)


def test_the_dashboard_needs_the_token_and_names_the_tasks(cluster):
    job, web = cluster.sbatch("--nodes=2", "melt run"), requests.Session()
    web.trust_env = False
    with job.held("projection/tas: 18 to do", "ray::"):
        way = r"ssh -J \S+ -N -L 8265:127.0.0.1:(\d+) \S+@n1.*token is in (\S+)"
        port, token_file = re.search(way, status(job.output), re.DOTALL).groups()
        token, url = Path(token_file).read_text(), f"http://127.0.0.1:{port}/api/v0/tasks?limit=1000"
        assert Path(token_file).stat().st_mode & 0o777 == 0o600
        assert web.get(url).status_code == 401
        assert web.get(url, headers={"Authorization": "Bearer wrong"}).status_code in (401, 403)
        web.headers["Authorization"] = f"Bearer {token}"
        cluster.until(lambda: "A ssp585 r2i1p1f1 gn (survey/tas)" in web.get(url).text, 30)
        assert not any(token in " ".join(process.cmdline()) for process in job.processes())
    job.ends()
    assert not any(token.encode() in path.read_bytes() for path in cluster.root.rglob("*") if path.is_file())
    assert "ssh" not in status(job.output)


def test_a_cluster_of_the_users_is_joined_and_left_running(cluster):
    import ray

    folder = cluster.folder()
    with ray_cluster(2):
        address = ray.get_runtime_context().gcs_address
        command = [sys.executable, "-m", "ice", "seaice", "run", "seaice.yaml", f"ray_address={address}", "workers=2"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert "Joined Ray" in done.stderr
        assert "Starting Ray" not in done.stderr
        cluster.assert_same_weights(folder / "seaice")
        assert ray.get(ray.remote(lambda: 7).remote()) == 7
