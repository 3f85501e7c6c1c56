"""Where dask runs the tasks that build the cube."""

import importlib
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from ice.core.runtime.machine import available_cpus

MOST_WORKERS = 32


def _load(module: str) -> None:
    importlib.import_module(module)


@contextmanager
def dask_scheduler(heavy: bool, module: str) -> Iterator[Executor]:
    """Threads, or processes for `heavy` reading, since the NetCDF library serves one thread at a time.

    Processes import `module` at once, while this one makes their tasks. No task is still running when the block ends,
    even if another has failed.
    """
    workers = min(available_cpus(), MOST_WORKERS)
    if heavy and workers > 1:
        from loky import ProcessPoolExecutor  # unlike multiprocessing, it does not run the caller's script again

        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        deaf = signal.SIGINT, signal.SIG_IGN  # Ctrl-C is for this process to answer
        pool = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=deaf, env=one_thread)
        for _ in range(workers):
            pool.submit(_load, module)
    else:
        pool = ThreadPoolExecutor(workers)
    with pool:
        yield pool
