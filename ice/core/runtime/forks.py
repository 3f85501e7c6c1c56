"""The fan-out over forks of this process. They have its imports already, so they start in milliseconds.

The standard library's pools cannot tell which item a dead process had, and give up on all of them.
"""

import math
import multiprocessing
import os
import signal
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import cast

from threadpoolctl import threadpool_limits

from ice.core.runtime.fanout import KEPT_DYING, RETRIES, Failure, Item, Result, attempt, in_process
from ice.core.runtime.machine import available_cpus
from ice.core.runtime.signals import STOP_SIGNALS, die_with_parent


def in_forks(
    function: Callable[[Item], Result], items: Mapping[str, Item], most: float = math.inf
) -> Generator[tuple[str, Result | Failure]]:
    """Share the items among a process for each CPU, up to `most`. An item whose process dies is tried in another."""
    if multiprocessing.current_process().daemon:  # such as a worker of the caller's own pool, which may not fork
        yield from in_process(function, items)
        return

    waiting, deaths = deque(items), Counter[str]()
    running: dict[Connection, str] = {}  # the name that each busy worker has
    idle: list[Connection] = []
    with threadpool_limits(1), ExitStack() as workers:
        while waiting or running:
            while waiting and len(running) < min(available_cpus(), most):
                worker = idle.pop() if idle else workers.enter_context(_worker(function, items))
                running[worker] = waiting.popleft()
                with suppress(ConnectionError):  # it has died, as its answer will show
                    worker.send(running[worker])

            worker = cast("Connection", wait(running)[0])
            name = running.pop(worker)
            try:
                outcome, error = worker.recv()
            except (EOFError, ConnectionError):
                deaths[name] += 1
                if deaths[name] > RETRIES:
                    yield name, KEPT_DYING
                else:
                    waiting.appendleft(name)
                continue
            if error:
                raise error
            idle.append(worker)
            yield name, outcome


@contextmanager
def _worker(function: Callable[[Item], Result], items: Mapping[str, Item]) -> Iterator[Connection]:
    """Fork a process that answers each name with its item's outcome, or with an error that stops the job."""
    parent = os.getpid()
    ours, theirs = multiprocessing.Pipe()

    def serve() -> None:
        for number in STOP_SIGNALS:  # the parent hears them too, and ends its workers
            signal.signal(number, signal.SIG_IGN)
        die_with_parent()
        while os.getppid() == parent:  # which may have died before that call
            item = items[theirs.recv()]
            try:
                theirs.send((attempt(function, item), None))
            except (OSError, MemoryError) as error:
                theirs.send((None, error))

    process = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    with theirs:
        process.start()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()
