"""What each Ray Train worker does to join its group."""

import logging.handlers
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray.train.backend
import ray.train.collective
import ray.train.torch
import torch

from ice.training.group import DataParallel, Group


class _NoRendezvous(ray.train.backend.Backend):
    share_cuda_visible_devices = True


class FileRendezvous(ray.train.torch.TorchConfig):
    """Leaves the process group to `work_as_rank`, where the ranks meet through a file.

    Ray's own way is PyTorch's TCP store, which listens on every interface without authentication and
    asks the DNS server for its clients' names.
    """

    @property
    def backend_cls(self) -> type:
        return _NoRendezvous


def work_as_rank(work: Callable[[Group], None], threads: int, log_queue: Any, shared: Path) -> None:
    logger = logging.getLogger("ice")
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.handlers.QueueHandler(log_queue))
    torch.set_num_threads(threads)

    context, device = ray.train.get_context(), ray.train.torch.get_device()
    rank, size = context.get_world_rank(), context.get_world_size()
    attempt = ray.train.collective.broadcast_from_rank_zero(uuid.uuid4().hex if rank == 0 else None)
    meeting = torch.distributed.FileStore(str(shared / f"rendezvous-{attempt}"), size)
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", store=meeting, rank=rank, world_size=size
    )
    work(DataParallel(device))
    torch.distributed.destroy_process_group()
