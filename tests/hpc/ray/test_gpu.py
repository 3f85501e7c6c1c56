"""The scheduler on a real GPU. One is enough."""

import os

import pytest
import torch

from ice.hpc.ray.launcher import cluster
from ice.hpc.ray.scheduler import Job, scheduler

pytestmark = [pytest.mark.ray, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


def test_small_jobs_share_a_gpu_and_a_single_one_joins_nccl(tmp_path):
    def note(name, device):
        assert torch.ones(3, device=device).sum().item() == 3
        (tmp_path / name).write_text(f"{device.type} {os.getpid()}")

    def train(group):
        note(f"fit-{os.getpid()}", group.device)
        while len(list(tmp_path.glob("fit-*"))) < 2 * torch.cuda.device_count():
            os.sched_yield()

    def reduce(group):
        assert torch.distributed.get_backend() == "nccl"
        assert group.sum(torch.ones(1, device=group.device)).item() == group.world_size
        note("nccl", group.device)

    fits = [Job(f"fit {number}", train, trains=True) for number in range(2 * torch.cuda.device_count())]
    hindcast = Job("hindcast", lambda: note("hindcast", torch.device("cuda")), on_gpu=True)
    with cluster(len(fits)), scheduler(None, tmp_path / "scratch") as workers:
        assert workers.run([*fits, hindcast]) == {}
        assert workers.run([Job("nccl", reduce, trains=True)]) == {}
    notes = [path.read_text() for path in tmp_path.iterdir() if path.is_file()]
    assert [text.split()[0] for text in notes] == ["cuda"] * (len(fits) + 2)
