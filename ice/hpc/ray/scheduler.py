"""The scheduler, which spreads a list of jobs over every worker that there is.

Trainings run under Ray Train, as `layout.plan` arranges them, and other jobs as Ray tasks. Where Ray would not pay for
its start, they all run in this process. Neither Ray nor PyTorch is imported before a job needs it.
"""

import functools
import logging
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ice.core.runtime.machine import allocated_cpus, allocated_gpus, available_cpus, available_memory
from ice.core.runtime.progress import tracked
from ice.core.runtime.signals import on_stop
from ice.hpc.ray import horovod
from ice.hpc.ray.jobs import RESTARTS, Job, attempt, kept_dying, log_failure, portable
from ice.hpc.ray.launcher import cluster, is_one_machine
from ice.hpc.ray.layout import (
    Layout,
    Node,
    live_nodes,
    most_trainers,
    plan,
    shared_layout,
    task_workers,
    training_layout,
)
from ice.hpc.ray.relay import receiving_logs, send_logs
from ice.hpc.ray.tasks import DIED, as_tasks

__all__ = ["Job", "Scheduler", "scheduler"]

log = logging.getLogger(__name__)

MANY_TRAININGS = 8  # so many small ones repay Ray's start even on one GPU, or on one machine's CPUs

Outcomes = Iterator[tuple[str, Exception | None]]


@contextmanager
def scheduler(
    asked: int | None, scratch: Path, backend: str = "ddp", logs: Path | None = None, address: str | None = None
) -> Iterator["Scheduler"]:
    """Yield a scheduler over `asked` workers, or by default over the whole allocation or machine.

    `scratch` is a folder that every node sees. Ray is the one at `address`, or else starts when a job first needs it,
    ends with the block, and leaves its logs under `logs`.
    """
    with ExitStack() as stack:

        @functools.cache
        def connect() -> Any:
            stack.enter_context(cluster(asked, logs, address))
            return stack.enter_context(receiving_logs())

        yield Scheduler(asked, scratch, backend, address, connect)


class Scheduler:
    """Runs lists of jobs, one list after another, on the same workers. `scheduler` makes one."""

    def __init__(
        self, asked: int | None, scratch: Path, backend: str, address: str | None, connect: Callable[[], Any]
    ) -> None:
        """`connect` makes sure of Ray, and returns the queue for the workers' logs."""
        self._asked = asked
        self._scratch = scratch
        self._backend = backend
        self._address = address
        self._connect = connect

    def run(self, jobs: Iterable[Job]) -> dict[str, Exception]:
        """Do all jobs, in any order, and return the errors of those that failed, by name.

        A signal to stop waits until the running trainings have saved, and is then raised again.
        """
        jobs = list(jobs)
        if len({job.name for job in jobs}) < len(jobs):
            raise ValueError("two jobs have the same name")
        failures = {}
        for name, error in tracked(self._outcomes(jobs), "jobs", len(jobs) if len(jobs) > 1 else 0):
            if error:
                log_failure(name, error)
                failures[name] = error
        return failures

    def _outcomes(self, jobs: list[Job]) -> Outcomes:
        trainings = [job for job in jobs if job.trains]
        if trainings and self._backend == "horovod":
            horovod.check_installed()
        others = [job for job in jobs if not job.trains]
        if self._stays_in_process(jobs):
            yield from ((job.name, attempt(job.work)) for job in others)
            train = _train_in_process
        else:
            yield from self._as_tasks(others)
            train = self._train_on_ray
        if trainings:
            with _deferred_stop() as asked_to_stop:
                for name, error in train(trainings, asked_to_stop):
                    if error or not asked_to_stop():  # one that was stopped is not done
                        yield name, error

    def _stays_in_process(self, jobs: list[Job]) -> bool:
        """Decide whether to do without Ray. Workers or GPUs that cannot be had are refused here, before any work."""
        gpus = 0
        if runs_networks := any(job.runs_network for job in jobs):
            from ice.hpc.ray.devices import local_gpus

            gpus = local_gpus()
        if not is_one_machine(self._address):
            return self._asked == 1 and not self._address
        if not runs_networks:
            return self._asked in (None, 1)
        here = [Node(allocated_cpus() or max(self._asked or 1, available_cpus()), gpus, available_memory())]
        if training_layout(here, self._asked).workers > 1:
            return False
        small = sum(job.trains and job.small for job in jobs)
        return self._asked == 1 or small < MANY_TRAININGS or shared_layout(here, None, small).workers == 1

    def _as_tasks(self, jobs: list[Job]) -> Outcomes:
        plain = [job for job in jobs if not job.on_gpu]
        small = [job for job in jobs if job.on_gpu and job.small]
        large = [job for job in jobs if job.on_gpu and not job.small]
        if plain:
            self._connect()
            nodes = live_nodes()
            yield from self._tasks(plain, Layout(task_workers(nodes, _at_most(self._asked, nodes)), 1, 0))
        if large:  # first, for a process keeps the GPU of its first task, and these need one each
            yield from self._tasks(large, training_layout(*self._room()))
        if small:
            yield from self._tasks(small, shared_layout(*self._room(), len(small)))

    def _tasks(self, jobs: list[Job], layout: Layout) -> Outcomes:
        task = functools.partial(_do_as_task, self._connect(), layout)
        # Without max_calls, Ray would start a new process for each task that has a GPU.
        options = {"num_cpus": layout.threads, "num_gpus": layout.gpus, "max_calls": 0, "max_retries": RESTARTS}
        for name, outcome in as_tasks(task, {job.name: job for job in jobs}, layout.workers, **options):
            yield name, kept_dying(name) if outcome is DIED else outcome

    def _train_on_ray(self, jobs: Sequence[Job], asked_to_stop: Callable[[], bool]) -> Outcomes:
        log_queue = self._connect()
        from ice.hpc.ray.train_runs import train

        while jobs and not asked_to_stop():
            runs, jobs = plan(*self._room(), jobs)  # anew for each set of runs, as a node may have been lost
            yield from train(runs, self._backend, self._scratch, log_queue, asked_to_stop)

    def _room(self) -> tuple[list[Node], int | None]:
        """Return the nodes that networks can run on, and the number of workers to ask of them."""
        import torch

        self._connect()
        nodes = live_nodes()
        if not allocated_gpus() and not torch.backends.cuda.is_built():  # Ray counts a machine's GPU all the same
            nodes = [Node(node.cpus, 0, node.memory) for node in nodes]
        return nodes, _at_most(self._asked, nodes, for_networks=True)


def _at_most(asked: int | None, nodes: list[Node], for_networks: bool = False) -> int | None:
    """Lower the number of workers to what the nodes have room for, if others have been lost."""
    import ray

    listed = [node for node in ray.nodes() if node["Resources"].get("CPU") or not node["Alive"]]
    if not asked or len(nodes) == len(listed):
        return asked
    return min(asked, most_trainers(nodes) if for_networks else task_workers(nodes, None))


def _do_as_task(log_queue: Any, layout: Layout, job: Job) -> Exception | None:
    def work() -> None:
        if job.on_gpu:
            import torch

            from ice.hpc.ray.devices import check_gpu

            torch.set_num_threads(min(layout.threads, available_cpus()))
            if layout.gpus:
                check_gpu()
        job.work()

    send_logs(log_queue)
    error = attempt(work)
    return error and portable(error)


def _train_in_process(jobs: Sequence[Job], asked_to_stop: Callable[[], bool]) -> Outcomes:
    from ice.hpc.ray.devices import describe
    from ice.training.checkpoint import Paused
    from ice.training.group import Alone

    def train(job: Job) -> None:
        group = Alone(asked_to_stop=asked_to_stop)
        log.info("Training %s with %s", job.name, describe(group.device))
        with suppress(Paused):
            job.work(group)

    for job in jobs:
        if not asked_to_stop():
            yield job.name, attempt(train, job)


@contextmanager
def _deferred_stop() -> Iterator[Callable[[], bool]]:
    """Hold back a signal to stop until the block ends. Yields a function that tells whether one has come."""
    stopping = threading.Event()

    def ask_to_stop() -> None:
        stopping.set()
        log.info("Stopping after this step, once the training is saved")

    with on_stop(ask_to_stop) as caught:
        yield stopping.is_set
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt
