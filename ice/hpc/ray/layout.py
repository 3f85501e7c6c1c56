"""How many workers run, and with what, on the nodes that there are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ice.core.errors import InputError
from ice.hpc.ray.jobs import Job

JOBS_PER_GPU = 4  # at most, if they are small
SMALL_JOB_BYTES = 3 * 2**30  # of a node's memory


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int = 0
    memory: float = math.inf  # bytes


@dataclass(frozen=True)
class Layout:
    workers: int
    threads: int  # of each
    gpus: float  # of each: none, one, or a share of one


@dataclass(frozen=True)
class Run:
    """One Ray Train run. Its workers share a single job, or else each takes the next job when it is free."""

    jobs: Sequence[Job]
    layout: Layout

    @property
    def is_data_parallel(self) -> bool:
        return len(self.jobs) == 1

    @property
    def name(self) -> str:
        return self.jobs[0].name if self.is_data_parallel else f"{self.jobs[0].name} and {len(self.jobs) - 1} more"


def live_nodes() -> list[Node]:
    """List the nodes of the connected Ray. Each is asked, as Ray lists a lost one for some seconds more."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    listed = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if len(listed) > 1:
        ping: Any = ray.remote(num_cpus=0, max_retries=0)(lambda: None)
        places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in listed)
        answers = [ping.options(name="roll call", scheduling_strategy=place).remote() for place in places]
        listed = [node for node, answer in zip(listed, answers, strict=True) if _arrives(answer)]
    resources = [node["Resources"] for node in listed]
    return [Node(int(has["CPU"]), int(has.get("GPU", 0)), has.get("memory", math.inf)) for has in resources]


def _arrives(answer: Any) -> bool:
    import ray

    try:
        ray.get(answer)
    except ray.exceptions.RayError:
        return False
    return True


def most_trainers(nodes: list[Node], threads: int = 1) -> int:
    """Count the training workers that fit on `nodes`. Where there are GPUs, each takes one."""
    on_gpus = any(node.gpus for node in nodes)
    return sum(min(node.cpus // threads, node.gpus if on_gpus else node.cpus) for node in nodes)


def training_layout(nodes: list[Node], asked: int | None) -> Layout:
    """Lay out `asked` workers, or one for each GPU, or with no GPU one for each node. They share the CPUs."""
    gpus = sum(node.gpus for node in nodes)
    workers = asked or gpus or len(nodes)
    if gpus and workers > gpus:
        remedy = "Lower it or ask for more, or set CUDA_VISIBLE_DEVICES= to train on the CPUs"
        raise InputError("workers", f"is {workers}, but the number of GPUs is {gpus}", remedy)
    _check_cpus(workers, most_trainers(nodes))
    threads = max(n for n in range(1, max(node.cpus for node in nodes) + 1) if most_trainers(nodes, n) >= workers)
    return Layout(workers, threads, 1 if gpus else 0)


def shared_layout(nodes: list[Node], asked: int | None, small_jobs: int) -> Layout:
    """Split the workers further for small jobs: several to a GPU, or by default one to a CPU, as memory allows."""
    whole = training_layout(nodes, asked)
    most = JOBS_PER_GPU if whole.gpus else 1 if asked else whole.threads
    memory = min(node.memory for node in nodes) / math.ceil(whole.workers / len(nodes))
    parts = max(1, int(min(most, whole.threads, small_jobs / whole.workers, memory / SMALL_JOB_BYTES)))
    return Layout(whole.workers * parts, whole.threads // parts, whole.gpus / parts)


def plan(nodes: list[Node], asked: int | None, jobs: Sequence[Job]) -> tuple[list[Run], list[Job]]:
    """Return the runs that should have the nodes next, and the trainings that are left for later.

    Trainings go side by side while there are enough to fill the workers, and data-parallel once each can have two.
    """
    whole = training_layout(nodes, asked)
    small = [job for job in jobs if job.small]
    large = [job for job in jobs if not job.small]
    shared = shared_layout(nodes, asked, len(small))
    if shared.workers > whole.workers:
        return [Run(small, shared)], large

    if 2 * len(jobs) <= whole.workers:
        each, extra = divmod(whole.workers, len(jobs))
        sizes = [each + (place < extra) for place in range(len(jobs))]
        return [Run([job], replace(whole, workers=size)) for job, size in zip(large + small, sizes, strict=True)], []

    # A last round that would leave half of the workers idle goes data-parallel, if its jobs repay a new start.
    last_round = len(jobs) % whole.workers
    later = large[:last_round] if 2 * last_round <= whole.workers and last_round <= len(large) else []
    now = large[len(later) :] + small
    return [Run(now, replace(whole, workers=min(whole.workers, len(now))))], later


def task_workers(nodes: list[Node], asked: int | None) -> int:
    """Count the workers for plain tasks: as many as `asked`, or one for each CPU."""
    cpus = sum(node.cpus for node in nodes)
    _check_cpus(asked or cpus, cpus)
    return asked or cpus


def _check_cpus(workers: int, room: int) -> None:
    if workers > room:
        raise InputError("workers", f"{workers} need a CPU each, and the job has them for {room}", "Ask for more CPUs")
