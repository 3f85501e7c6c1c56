"""What each Ray Train worker does: it trains in one thread, and keeps in step with the other ranks in another."""

import dataclasses
import functools
import json
import logging
import os
import pickle
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray.train
import torch
from ray.train.collective import barrier, broadcast_from_rank_zero

from ice.core.runtime.machine import available_cpus
from ice.core.runtime.threads import in_background
from ice.hpc.network import endpoint_of
from ice.hpc.ray import horovod, rendezvous
from ice.hpc.ray.devices import check_gpu, describe
from ice.hpc.ray.dispatcher import Status
from ice.hpc.ray.jobs import attempt, portable
from ice.hpc.ray.layout import Layout
from ice.hpc.ray.node import node_name
from ice.hpc.ray.relay import send_logs
from ice.training.checkpoint import Paused
from ice.training.group import Alone, Rank

log = logging.getLogger(__name__)

REPORT_SECONDS = 10


@dataclasses.dataclass
class Worker:
    """One rank of a run. The driver has chosen the kind of device and the collective library for all ranks."""

    dispatcher: Any
    log_queue: Any
    layout: Layout
    backend: str | None  # of a data-parallel run; None if each rank trains jobs of its own

    def run(self) -> None:
        """Work until the dispatcher says that the run is over."""
        send_logs(self.log_queue)
        context, stopping = ray.train.get_context(), threading.Event()
        rank = Rank(
            rank=context.get_world_rank(),
            world_size=context.get_world_size(),
            # Workers of other runs may share this node, and its memory.
            local_world_size=max(context.get_local_world_size(), available_cpus() // self.layout.threads),
            asked_to_stop=stopping.is_set,
        )
        if rank.rank == 0:
            ray.get(self.dispatcher.begin.remote())
        if self.backend is None:
            barrier()
            self._follow(rank, stopping, in_background(self._train_alone, rank))
        elif job := broadcast_from_rank_zero(ray.get(self.dispatcher.take.remote(0)) if rank.rank == 0 else None):
            self._follow(rank, stopping, in_background(attempt, self._train_together, rank, *job), job[0])

    def _follow(self, rank: Rank, stopping: threading.Event, training: Future, shared_job: str = "") -> None:
        """Pass on a request to stop, and report to Ray Train. Both wait for all ranks, which training must not."""
        reported: object = {}
        report_due = 0.0
        rounds_since_error = 0
        while True:
            error = training.result() if training.done() else None
            news = None
            if rank.rank == 0:
                news = ray.get(self.dispatcher.next_status.remote(stopping.is_set())), time.monotonic() > report_due
            status, is_due = broadcast_from_rank_zero(news)
            if status.stopping:
                stopping.set()
            if status.reports != reported and (is_due or status.over):
                _report(rank, status)
                reported, report_due = status.reports, time.monotonic() + REPORT_SECONDS
            if status.over:
                return
            rounds_since_error += error is not None
            if error and rounds_since_error == 2:  # every rank has answered twice, so no death was the cause
                ray.get(self.dispatcher.finish.remote(shared_job, portable(error)))

    def _train_alone(self, rank: Rank) -> None:
        def train(name: str, work: bytes) -> None:
            placed = self._placed(rank, name)
            log.info("Training %s on worker %d, with %s", name, rank.rank, _whereabouts(placed))
            group = Alone(**vars(dataclasses.replace(placed, rank=0, world_size=1)))
            with suppress(Paused):
                pickle.loads(work)(group)

        while job := ray.get(self.dispatcher.take.remote(rank.rank)):
            error = attempt(train, *job)
            ray.get(self.dispatcher.finish.remote(job[0], error and portable(error)))

    def _train_together(self, rank: Rank, name: str, work: bytes) -> None:
        rank = self._placed(rank, name)
        library = "nccl" if self.layout.gpus else "gloo"
        if rank.rank == 0:
            workers = f"{rank.world_size} worker{'s' * (rank.world_size > 1)}"
            log.info("Training %s on %s with %s", name, workers, self.backend)
        log.info("%s: rank %d has %s", name, rank.rank, _whereabouts(rank))

        address = ray.util.get_node_ip_address()
        if endpoint := endpoint_of(address):  # the network that Ray uses, unless the user has chosen
            for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "HOROVOD_GLOO_IFACE"):
                os.environ.setdefault(variable, endpoint.interface)
        store = rendezvous.ActorStore(self.dispatcher)
        is_horovod = self.backend == "horovod"
        with horovod.joined(rank, store, address) if is_horovod else rendezvous.joined(rank, store, library) as group:
            with suppress(Paused):
                pickle.loads(work)(group)
            group.sum(torch.zeros(1, device=rank.device)).item()  # no rank leaves while another may still need it
        if rank.rank == 0:
            ray.get(self.dispatcher.finish.remote(name, None))

    def _placed(self, rank: Rank, name: str) -> Rank:
        """Give the calling thread its CPUs and its device, and the rank a way to report on the job `name`."""
        torch.set_num_threads(min(self.layout.threads, available_cpus()))
        device = torch.device("cpu")
        if self.layout.gpus:
            from ray.train.torch import get_device

            check_gpu()
            device = get_device()
            torch.cuda.set_device(device)
        return dataclasses.replace(rank, device=device, report=functools.partial(self.dispatcher.report.remote, name))


def _whereabouts(rank: Rank) -> str:
    return f"{describe(rank.device)} of {node_name()}"


def _report(rank: Rank, status: Status) -> None:
    """Give Ray Train each job's losses, and a checkpoint that points to each job's own, which stays in the store."""
    if rank.rank != 0:
        ray.train.report({})
        return
    with tempfile.TemporaryDirectory() as folder:
        pointers = {name: values["checkpoint"] for name, values in status.reports.items()}
        Path(folder, "checkpoints.json").write_text(json.dumps(pointers))
        ray.train.report(status.reports, ray.train.Checkpoint.from_directory(folder))
