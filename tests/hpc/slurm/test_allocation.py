"""Sites differ in what they tell a job. Slurm's commands are stand-ins here."""

import os
from unittest import mock

import pytest
import torch

from ice.core.errors import InputError
from ice.core.runtime.machine import allocated_gpus, available_memory
from ice.hpc import slurm
from ice.hpc.ray.scheduler import Job, scheduler
from ice.hpc.slurm.allocation import settle_environment
from ice.hpc.slurm.site import Site


@pytest.fixture
def in_job(tmp_path):
    def enter(scontrol_says="", **variables):
        for command, script in {"scontrol": f"echo '{scontrol_says}'", "sbatch": "env"}.items():
            (tmp_path / command).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / command).chmod(0o755)
        os.environ.update(SLURM_JOB_ID="7", SLURMD_NODENAME="n1", SLURM_CPUS_ON_NODE="4", **variables)

    with mock.patch.dict(os.environ, {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, clear=True):
        yield enter


@pytest.mark.parametrize(
    ("gres", "variables", "gpus", "cuda", "hip"),
    [
        ("gpu:4", {"CUDA_VISIBLE_DEVICES": "1,3"}, 2, "1,3", None),
        ("gpu:4", {"ROCR_VISIBLE_DEVICES": "2,3"}, 2, None, "0,1"),
        ("gpu:4", {"SLURM_GPUS_ON_NODE": "3"}, 3, None, None),
        ("gpu:4", {}, 0, "", None),  # they are other jobs'
        ("(null)", {}, 0, None, None),  # any that the node has come with it
    ],
)
def test_only_other_jobs_gpus_are_hidden(in_job, gres, variables, gpus, cuda, hip):
    in_job(f"NodeName=n1 Gres={gres}", **variables)
    settle_environment()
    assert (allocated_gpus(), os.getenv("CUDA_VISIBLE_DEVICES"), os.getenv("HIP_VISIBLE_DEVICES")) == (gpus, cuda, hip)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this PyTorch can use a GPU")
@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "SLURM_GPUS_ON_NODE"])
def test_a_job_that_cannot_use_its_gpu_fails_before_any_work(in_job, tmp_path, variable):
    in_job(**{variable: "1"})
    done = []
    with scheduler(None, tmp_path) as workers, pytest.raises(InputError, match="can use 0 of 1"):
        workers.run([Job("baseline", lambda: done.append(1)), Job("network", done.append, trains=True)])
    assert not done


@pytest.mark.parametrize(("says", "megabytes"), [("MinMemoryNode=900M", 900), ("MinMemoryCPU=100M", 400)])
def test_of_two_memory_variables_the_jobs_own_is_kept(in_job, says, megabytes):
    in_job(says, SLURM_MEM_PER_NODE="900", SLURM_MEM_PER_CPU="100")
    settle_environment()
    assert sum(name.startswith("SLURM_MEM") for name in os.environ) == 1
    assert available_memory() == megabytes * 2**20


def test_a_new_job_inherits_the_site_and_not_this_job(in_job):
    in_job(SLURM_MEM_PER_CPU="100", CUDA_VISIBLE_DEVICES="0", SLURM_CONF="a.conf", SBATCH_CLUSTERS="far")
    inherited = {line for line in slurm.call("sbatch").splitlines() if line.startswith(("SLURM", "CUDA"))}
    assert inherited == {"SLURM_CONF=a.conf", "SLURM_CLUSTERS=far"}


@pytest.mark.parametrize("option", ["--clusters=far", "--cluster=far"])
def test_a_cluster_that_only_sbatch_would_hear_of_is_refused(tmp_path, option):
    (tmp_path / "site.yaml").write_text(f"options: {option}")
    with pytest.raises(InputError, match="export SLURM_CLUSTERS=far"):
        Site.load(tmp_path / "site.yaml")
