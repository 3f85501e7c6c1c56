"""The fan-out as Ray tasks."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ice.core.fanout import Failure, FanOut, Item, Result, attempt, in_process
from ice.hpc.launcher import cluster

RETRIES = 2  # of a task whose worker died; a task that met bad data is not tried again


@contextmanager
def task_pool(workers: int, logs: Path | None = None) -> Iterator[FanOut]:
    """A fan-out over `workers` processes. Ray starts with the first item, and not at all for one worker."""
    with ExitStack() as stack:

        def fan_out(
            function: Callable[[Item], Result], items: Mapping[str, Item]
        ) -> Iterator[tuple[str, Result | Failure]]:
            if items:
                stack.enter_context(cluster(workers, logs))
                yield from _as_tasks(function, items, workers)

        yield fan_out if workers > 1 else in_process


def _as_tasks(
    function: Callable[[Item], Result], items: Mapping[str, Item], workers: int
) -> Iterator[tuple[str, Result | Failure]]:
    import ray

    task: Any = ray.remote(num_cpus=1, max_retries=RETRIES)(attempt)
    waiting = iter(items.items())
    running: dict[Any, str] = {}
    while True:
        for name, item in itertools.islice(waiting, workers - len(running)):
            running[task.options(name=name).remote(function, item)] = name
        if not running:
            return
        (finished,), _ = ray.wait(list(running))
        name = running.pop(finished)
        try:
            yield name, ray.get(finished)
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
            yield name, Failure(f"its worker died {RETRIES + 1} times")
