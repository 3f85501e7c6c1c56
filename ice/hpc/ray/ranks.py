"""What each Ray Train worker does to join its group."""

import logging.handlers
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray.train.backend
import ray.train.torch
import torch

from ice.core.runtime.machine import available_cpus
from ice.core.runtime.progress import ticks
from ice.hpc.network import endpoint_of
from ice.hpc.ray import horovod
from ice.hpc.ray.layout import Layout
from ice.training.checkpoint import Paused
from ice.training.group import DataParallel, Group, Seat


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


def work_as_rank(
    work: Callable[[Group], None], backend: str, layout: Layout, log_queue: Any, meeting: Path, stop: Path
) -> None:
    for logger in (logging.getLogger("ice"), ticks):
        logger.setLevel(logging.INFO)
        logger.addHandler(logging.handlers.QueueHandler(log_queue))
    torch.set_num_threads(min(layout.threads, available_cpus()))

    device = torch.device("cpu")
    if layout.on_gpus and torch.cuda.is_available():
        torch.cuda.set_device(device := ray.train.torch.get_device())
    address = ray.util.get_node_ip_address()
    if endpoint := endpoint_of(address):  # the network that Ray uses, unless the user has chosen
        for library in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "HOROVOD_GLOO_IFACE"):
            os.environ.setdefault(library, endpoint.interface)

    context = ray.train.get_context()
    seat = Seat(context.get_world_rank(), context.get_world_size(), context.get_local_world_size(), device, stop.exists)
    store = torch.distributed.FileStore(str(meeting), seat.world_size)
    with horovod.joined(seat, store, address) if backend == "horovod" else _joined(seat, store) as group:
        with suppress(Paused):
            work(group)
        group.sum(torch.zeros(1, device=device))  # no rank leaves while another may still be reading from it


@contextmanager
def _joined(seat: Seat, store: torch.distributed.Store) -> Iterator[Group]:
    library = "nccl" if seat.device.type == "cuda" else "gloo"
    torch.distributed.init_process_group(library, store=store, rank=seat.rank, world_size=seat.world_size)
    yield DataParallel(**vars(seat))
    torch.distributed.destroy_process_group()
