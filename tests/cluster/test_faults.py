import re
from pathlib import Path

import pytest
import torch
import xarray as xr

from ice.hpc import slurm
from ice.stages.status import status

pytestmark = pytest.mark.cluster

TRAIN = "seaice train training.epochs=8"
ON_DEMAND = f"{TRAIN} training.checkpoint_seconds=1e9"  # so that only the signal can have saved
FITS = "fits/multitask_convlstm/2006-12/seed*/weights.safetensors"


@pytest.fixture(scope="module")
def undisturbed(new_cluster, tmp_path_factory):
    """Asserts that a job has ended with the weights of one on two nodes that met no fault, to the last bit.

    Another number of workers sums in another order. Rounding can then tip a ReLU, and Adam makes more of that.
    """
    cluster = new_cluster(tmp_path_factory.mktemp("undisturbed"))
    expected = cluster.weights(cluster.sbatch("--nodes=2", TRAIN).ends().output)

    def check(job, same_workers=True):
        weights = cluster.weights(job.output)
        if same_workers:
            torch.testing.assert_close(weights, expected, rtol=0, atol=0)
        distance = float((weights["map.weight"] - expected["map.weight"]).norm() / expected["map.weight"].norm())
        print("relative distance of the last layer, which starts from zero:", distance)
        assert distance < 2e-3  # one step of the 56, lost or done twice, would be about ten times that

    return check


def places(job, verb):
    return re.findall(rf"{verb} in epoch (\d+), after step (\d+)", job.log)


def test_the_time_limit_saves_and_requeues(cluster, undisturbed):
    job = cluster.sbatch("--nodes=2 --time=30", ON_DEMAND)
    with job.held():
        slurm.call("scontrol", "update", f"jobid={job.number}", "timelimit=2")  # Slurm itself then sends the warning
        job.says("Stopping after this step")
    job.says("Requeuing")
    slurm.call("scontrol", "update", f"jobid={job.number}", "timelimit=30")
    job.ends()
    assert job.field("Restarts") == "1"
    assert places(job, "resuming") == places(job, "saved and stopped") != []
    undisturbed(job)


def test_pre_emption_saves_and_requeues(cluster, undisturbed):
    job = cluster.sbatch("--nodes=2 --time=30", ON_DEMAND + " training.backend=horovod")
    with job.held():
        slurm.call("sbatch", "--partition=urgent", "--nodes=2", "--cpus-per-task=4", "-o/dev/null", "--wrap=true")
        job.says("Stopping after this step")
    job.ends()
    assert job.field("Restarts") == "1"
    assert places(job, "resuming") == places(job, "saved and stopped") != []
    undisturbed(job)


def test_requeues_end_at_the_cap_and_other_workers_resume(cluster, undisturbed):
    job = cluster.sbatch("--nodes=2 --export=ALL,ICE_REQUEUES=0", ON_DEMAND)
    with job.held():
        slurm.call("scancel", "--batch", "--signal=USR1", job.number)
        job.says("Stopping after this step")
    job.ends("FAILED").says("which is the cap")
    assert re.search(r"train +stopped", status(job.output))

    again = cluster.sbatch("--nodes=2 --cpus-per-task=2", f"{TRAIN} workers=3").ends().says("on 3 workers")
    assert places(again, "resuming") == places(job, "saved and stopped") != []
    undisturbed(job, same_workers=False)


@pytest.mark.parametrize("backend", ["ddp", "horovod"])
def test_a_killed_worker(cluster, undisturbed, backend):
    job = cluster.sbatch("--nodes=2", f"{TRAIN} training.backend={backend}")
    with job.held():
        job.processes("n2", "RayTrainWorker")[0].kill()
    assert job.ends().log.count("on 2 workers") == 2
    assert places(job, "resuming")
    assert job.log.count("epoch 1 of") <= 2  # its validation may be done again
    assert "a worker died" in status(job.output)
    undisturbed(job)


@pytest.mark.essential
def test_fits_use_both_nodes_and_survive_a_killed_worker_and_a_requeue(cluster):
    fits = "seaice train training.members=8 training.epochs=2"
    job = cluster.sbatch("--nodes=2 --mem-per-cpu=3000 --export=ALL,SLURM_MEM_PER_NODE=1", fits)  # as from another job
    with job.held():
        job.processes("n2", "RayTrainWorker")[0].kill()
    job.says("a worker died")
    with job.held("seed4 on worker"):
        slurm.call("scancel", "--batch", "--signal=USR1", job.number)
        job.says("Stopping after this step")
    assert job.ends().field("Restarts") == "1"
    assert places(job, "resuming")
    assert set(re.findall(r"on worker \d, with 1 CPU thread of (\w+)", job.log)) == {"n1", "n2"}

    alone = cluster.sbatch("", fits, "alone").ends()
    weights, expected = ([*map(Path.read_bytes, sorted(one.output.glob(FITS)))] for one in (job, alone))
    assert len(set(expected)) == 8
    assert weights == expected


@pytest.mark.parametrize("node", ["n1", "n2"])
def test_a_lost_node_requeues(cluster, undisturbed, node):
    job = cluster.sbatch("--nodes=2", TRAIN)
    with job.held():
        cluster.lose(job, node)
    slurm.call("scontrol", "update", f"nodename={node}", "state=resume")
    assert job.ends().field("Restarts") == "1"
    assert places(job, "resuming")
    undisturbed(job)


def test_with_no_kill_training_goes_on_without_the_node(cluster, undisturbed):
    job = cluster.sbatch("--nodes=2 --no-kill", TRAIN)
    with job.held():
        cluster.lose(job, "n2")
    job.ends().says("on 1 worker ")
    assert places(job, "resuming")
    undisturbed(job, same_workers=False)


def test_a_lost_node_in_the_fan_out(cluster):
    job = cluster.sbatch("--nodes=2 --no-kill", "melt run")
    with job.held("projection/tas: 18 to do", "ray::"):
        cluster.lose(job, "n2")
    results = (xr.load_dataset(folder / "projections.nc") for folder in (job.ends().output, cluster.alone / "melt"))
    xr.testing.assert_allclose(*results, atol=1e-3)


def test_two_jobs_share_nodes_but_not_a_folder_and_scancel_leaves_nothing(cluster, undisturbed):
    doomed = cluster.sbatch("--nodes=2", TRAIN, "doomed")
    with doomed.held():
        private = Path(re.search(r"token is (\S+)", doomed.log)[1]).parent
        cluster.sbatch("", TRAIN, "doomed").ends("FAILED").says("in use by another ice job")
        kept = cluster.sbatch("--nodes=2", TRAIN, "kept").says("on 2 workers")
        slurm.call("scancel", doomed.number)
    doomed.ends("CANCELLED")
    assert doomed.field("Restarts") == "0"
    assert not private.exists()
    assert {path.parent.name for path in doomed.output.glob("ray-logs/*/*/raylet.out")} == {"n1", "n2"}
    assert "worker died" not in kept.ends().log
    undisturbed(kept)


@pytest.mark.parametrize(
    ("options", "command", "cause"),
    [
        ("--nodes=2", "seaice train workers=3", "3 need a CPU each"),
        ("--nodes=2 --gres=gpu:2 --cpus-per-task=2", "seaice train", "can use 0 of 2 here"),  # they are stand-ins
        ("--nodes=2", "melt inventory workers=9", "9 need a CPU each"),
        ("--nodes=2 --export=ALL,ICE_INTERFACE=ib9", TRAIN, "no address on the interface ib9"),
        ("--nodes=2", "seaice train training.learning_rate=1e30", "diverged"),
        ("", "seaice prepare prepare.jobs=1 prepare.cpus=99", "prepare.jobs: sbatch refused it"),
    ],
)
def test_what_cannot_work_fails_with_its_cause(cluster, options, command, cause):
    job = cluster.sbatch(options, command).ends("FAILED").says(cause)
    assert job.field("ExitCode") == "2:0"
    assert cause in status(job.output)


def test_dask_jobs_are_released_on_error_and_their_loss_is_noticed(cluster):
    (cluster.folder() / "site.yaml").write_text("modules: no-such-module")
    broken = cluster.sbatch("", "seaice prepare prepare.jobs=2 prepare.cpus=1 prepare.site=site.yaml")
    broken.ends("FAILED").says("the workers ended")

    waiting = cluster.sbatch("--nodes=2", "seaice prepare prepare.jobs=2 prepare.cpus=4").says("Building the cube")
    assert slurm.call("squeue", "--noheader", "--name=ice-dask").count("\n") == 2
    slurm.call("scancel", waiting.number)
    waiting.ends("CANCELLED")
    assert not slurm.call("squeue", "--noheader", "--name=ice-dask", "--states=pending,running")


def test_a_stage_that_slurm_refuses_submits_nothing(cluster, ice):
    folder = cluster.folder()
    (folder / "job.yaml").write_text("settings: seaice.yaml\nstages: {prepare: , train: {nodes: 3}}")
    (folder / "site.yaml").write_text("")
    code, _, error = ice("submit", folder / "job.yaml", "--site", folder / "site.yaml")
    assert (code, "stage train: sbatch refused it" in error) == (2, True)
    assert not slurm.call("squeue", "--noheader")
