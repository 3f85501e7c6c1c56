"""The fan-out as Ray tasks."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ice.core.runtime.fanout import KEPT_DYING, RETRIES, Failure, FanOut, Item, Result, attempt, in_process
from ice.core.runtime.machine import allocated_cpus, available_cpus
from ice.hpc.ray.launcher import cluster, is_one_machine
from ice.hpc.ray.layout import Node, live_nodes, task_workers

DIED = object()  # stands for the result of a task whose worker died at every try


@contextmanager
def task_pool(asked: int | None, logs: Path | None = None, address: str | None = None) -> Iterator[FanOut]:
    """A fan-out over `asked` processes, or all CPUs. Ray starts with the first item, and not at all for one worker."""
    if is_one_machine(address):
        asked = task_workers([Node(allocated_cpus() or asked or available_cpus())], asked)
    with ExitStack() as stack:

        @functools.cache
        def at_once() -> int:
            stack.enter_context(cluster(asked, logs, address))
            nodes = live_nodes()
            workers = task_workers(nodes, asked)
            # Where the CPUs are the limit, a second task for each waits in Ray, and so starts without a pause.
            return 2 * workers if workers == task_workers(nodes, None) else workers

        def fan_out(
            function: Callable[[Item], Result], items: Mapping[str, Item]
        ) -> Iterator[tuple[str, Result | Failure]]:
            if items:
                task = functools.partial(attempt, function)
                for name, outcome in as_tasks(task, items, at_once(), num_cpus=1, max_retries=RETRIES):
                    yield name, KEPT_DYING if outcome is DIED else outcome

        yield in_process if asked == 1 and not address else fan_out


def as_tasks(
    function: Callable[[Item], object], items: Mapping[str, Item], at_once: int, **options: Any
) -> Iterator[tuple[str, Any]]:
    """Call `function` on each item in a Ray task with these `options`. Yields each name with its result, or DIED."""
    import ray
    from ray.exceptions import NodeDiedError, OutOfMemoryError, RayTaskError, WorkerCrashedError

    task: Any = ray.remote(**options)(_call)
    waiting = iter(items.items())
    running: dict[Any, str] = {}
    while True:
        for name, item in itertools.islice(waiting, at_once - len(running)):
            running[task.options(name=name).remote(function, item)] = name
        if not running:
            return
        (finished,), _ = ray.wait(list(running))
        name = running.pop(finished)
        try:
            yield name, ray.get(finished)
        except (WorkerCrashedError, NodeDiedError, OutOfMemoryError):
            yield name, DIED
        except RayTaskError as error:  # a full disk, say
            raise error.cause from error


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)
