"""How many workers run, and with what, on the nodes that there are."""

from dataclasses import dataclass
from typing import Any

from ice.core.errors import InputError


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int = 0


@dataclass(frozen=True)
class Layout:
    workers: int
    threads: int  # of each
    on_gpus: bool


def live_nodes() -> list[Node]:
    """The nodes of the connected Ray. Each is asked, as Ray lists a lost one for some seconds more."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    listed = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if len(listed) > 1:
        ping: Any = ray.remote(num_cpus=0, max_retries=0)(lambda: None)
        places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in listed)
        answers = [ping.options(name="roll call", scheduling_strategy=place).remote() for place in places]
        listed = [node for node, answer in zip(listed, answers, strict=True) if _arrives(answer)]
    return [Node(int(node["Resources"]["CPU"]), int(node["Resources"].get("GPU", 0))) for node in listed]


def _arrives(answer: Any) -> bool:
    import ray

    try:
        ray.get(answer)
    except ray.exceptions.RayError:
        return False
    return True


def most_trainers(nodes: list[Node], threads: int = 1) -> int:
    """With GPUs, each takes one."""
    on_gpus = any(node.gpus for node in nodes)
    return sum(min(node.cpus // threads, node.gpus if on_gpus else node.cpus) for node in nodes)


def training_layout(nodes: list[Node], asked: int | None) -> Layout:
    """One worker for each GPU, or with no GPU for each node, unless the user says otherwise. They share the CPUs."""
    gpus = sum(node.gpus for node in nodes)
    workers = asked or gpus or len(nodes)
    if gpus and workers > gpus:
        remedy = "Lower it or ask for more, or set CUDA_VISIBLE_DEVICES= to train on the CPUs"
        raise InputError("workers", f"is {workers}, but the number of GPUs is {gpus}", remedy)
    _check_cpus(workers, most_trainers(nodes))
    threads = max(n for n in range(1, max(node.cpus for node in nodes) + 1) if most_trainers(nodes, n) >= workers)
    return Layout(workers, threads, bool(gpus))


def task_workers(nodes: list[Node], asked: int | None) -> int:
    """One for each CPU, unless the user says otherwise."""
    cpus = sum(node.cpus for node in nodes)
    _check_cpus(asked or cpus, cpus)
    return asked or cpus


def _check_cpus(workers: int, room: int) -> None:
    if workers > room:
        raise InputError("workers", f"{workers} need a CPU each, and the job has them for {room}", "Ask for more CPUs")
