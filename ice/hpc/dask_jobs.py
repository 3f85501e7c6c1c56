"""Dask workers in Slurm jobs of their own, through dask-jobqueue, over TLS."""

import functools
import logging
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Client, KilledWorker, Security

from ice.core.config.resources import Resources
from ice.core.errors import InputError
from ice.core.runtime.machine import PYTHON
from ice.hpc import slurm
from ice.hpc.network import LOOPBACK, own_endpoint
from ice.hpc.slurm.script import batch_script
from ice.hpc.slurm.site import Site

log = logging.getLogger(__name__)

WATCH_SECONDS = 10
DEATH_SECONDS = 60  # after which a worker that has lost its scheduler ends, and so its job


def worker_script(site: Site, size: Resources, logs: Path, options: list[str]) -> str:
    command = ["env", "OMP_NUM_THREADS=1", *PYTHON, "distributed.cli.dask_worker", *options]
    command += [f"--nworkers={size.cpus}", "--nthreads=1", "--memory-limit=0", f"--death-timeout={DEATH_SECONDS}"]
    command += ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
    return batch_script("ice-dask", command, site, size, logs / "worker", requeue=False)


@contextmanager
def slurm_executor(jobs: int, size: Resources, site: Site, logs: Path, scratch: Path) -> Iterator[Executor]:
    """Tasks start as soon as any job does. The jobs are cancelled when the block ends, in whatever way.

    `scratch` is a folder that all of them can see.
    """
    slurm.call("sbatch", "--test-only", script=worker_script(site, size, logs, []), about="prepare.jobs")
    logs.mkdir(parents=True, exist_ok=True)
    address = {"host": own_endpoint(site.interface).address, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with _new_keys(scratch) as (security, tls):

        class Job(SLURMJob):
            def job_script(self) -> str:
                """dask-jobqueue's own would quote nothing."""
                return worker_script(site, size, logs, [self.scheduler, f"--name={self.name}", *tls])

        # dask-jobqueue needs a memory, but the script has its own.
        shape: dict[str, Any] = {"job_cls": Job, "cores": size.cpus, "processes": size.cpus, "memory": "1GB"}
        with (
            SLURMCluster(
                security=security, scheduler_options=address, silence_logs=logging.CRITICAL, **shape
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            log.info("Asking Slurm for %d jobs of %d CPUs, to reach %s", jobs, size.cpus, cluster.scheduler_address)
            cluster.scale(jobs=jobs)
            cluster.sync(cluster._correct_state)  # so that a failure to submit is raised here
            try:
                with _Watched(client, [job.job_id for job in cluster.workers.values()], jobs * size.cpus) as executor:
                    yield executor
            except (CancelledError, KilledWorker):
                remedy = f"See their logs in {logs}, and prepare.time and prepare.memory. A new run resumes"
                raise InputError("prepare.jobs", "the workers ended before the cube was built", remedy) from None


@contextmanager
def _new_keys(scratch: Path) -> Iterator[tuple[Security, list[str]]]:
    """New keys, in a folder that only the user can enter. Also yields the options that give them to a worker."""
    made = Security.temporary().get_tls_config_for_role("worker")
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        files = {part: str(Path(folder, part)) for part in ("cert", "key")}
        for part, path in files.items():
            Path(path).write_text(made[part])
        roles = {f"tls_{role}_{part}": files[part] for role in ("client", "scheduler", "worker") for part in files}
        options = [
            "--protocol=tls",
            f"--tls-ca-file={files['cert']}",
            *(f"--tls-{part}={files[part]}" for part in files),
        ]
        yield Security(require_encryption=True, tls_ca_file=files["cert"], **roles), options


class _Watched(Executor):
    """Cancels its tasks if no job is left to run them, for they would wait without end."""

    def __init__(self, client: Client, jobs: list[str], workers: int) -> None:
        self._executor, self._jobs = client.get_executor(pure=False), jobs
        self._max_workers = 2 * workers  # how many tasks dask hands over at a time
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()
        self._over = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future = self._executor.submit(functools.partial(fn, *args, **kwargs))  # or the client would look into them
        self._futures.add(future)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._over.set()

    def _watch(self) -> None:
        while not self._over.wait(WATCH_SECONDS):
            with suppress(InputError):  # a busy controller may not answer
                for future in [] if slurm.queued(self._jobs) else list(self._futures):
                    future.cancel()
