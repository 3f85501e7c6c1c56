"""Where dask runs the tasks that build the cube."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ice.core.machine import available_cpus

MOST_PROCESSES = 32


@contextmanager
def dask_scheduler(heavy: bool) -> Iterator[Any]:
    """Threads, or processes for `heavy` reading, since the NetCDF library serves one thread at a time."""
    if not heavy or available_cpus() == 1:
        yield "threads"
        return
    from loky import ProcessPoolExecutor  # unlike multiprocessing, it does not run the caller's script again

    pool = ProcessPoolExecutor(
        min(available_cpus(), MOST_PROCESSES), env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)
