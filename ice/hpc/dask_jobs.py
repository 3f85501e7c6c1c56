"""Dask workers in Slurm jobs of their own, through dask-jobqueue, over TLS."""

import logging
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, suppress
from pathlib import Path

from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Client, Future, KilledWorker

from ice.core.errors import InputError
from ice.core.machine import PYTHON
from ice.core.resources import Resources
from ice.hpc import slurm
from ice.hpc.network import LOOPBACK, own_endpoint
from ice.hpc.script import batch_script
from ice.hpc.site import Site

log = logging.getLogger(__name__)

WATCH_SECONDS = 10
DEATH_SECONDS = 60  # after which a worker that has lost its scheduler ends, and so its job


def worker_script(site: Site, size: Resources, logs: Path, options: list[str]) -> str:
    command = ["env", "OMP_NUM_THREADS=1", *PYTHON, "distributed.cli.dask_worker", *options]
    command += [f"--nworkers={size.cpus}", "--nthreads=1", "--memory-limit=0", f"--death-timeout={DEATH_SECONDS}"]
    command += ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
    return batch_script("ice-dask", command, site, size, logs / "worker", requeue=False)


@contextmanager
def slurm_executor(jobs: int, size: Resources, site: Site, logs: Path) -> Iterator[Executor]:
    """Tasks start as soon as any job does. The jobs are cancelled when the block ends, in whatever way."""
    logs.mkdir(parents=True, exist_ok=True)
    slurm.call("sbatch", "--test-only", script=worker_script(site, size, logs, []), about="prepare.jobs")

    class Job(SLURMJob):
        """dask-jobqueue quotes nothing in its own script."""

        def __init__(self, scheduler: str, name: str, **options: object) -> None:
            super().__init__(scheduler, name, **options)
            keys = options["security"].get_tls_config_for_role("worker")  # type: ignore[attr-defined]
            tls = [f"--tls-{key.replace('_', '-')}={keys[key]}" for key in ("ca_file", "cert", "key")]
            self.options = [scheduler, f"--name={name}", "--protocol=tls", *tls]

        def job_script(self) -> str:
            return worker_script(site, size, logs, self.options)

    with (
        tempfile.TemporaryDirectory(prefix=".keys-", dir=logs) as keys,  # which only the user can enter
        SLURMCluster(
            job_cls=Job,
            cores=size.cpus,
            processes=size.cpus,
            memory="1GB",  # required, and unused: the script has its own
            security=True,
            shared_temp_directory=keys,
            scheduler_options={
                "host": own_endpoint(site.interface).address,
                "dashboard": False,
                "dashboard_address": f"{LOOPBACK}:0",
            },
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        log.info("Asking Slurm for %d jobs of %d CPUs, to reach at %s", jobs, size.cpus, cluster.scheduler_address)
        cluster.scale(jobs=jobs)
        cluster.sync(cluster._correct_state)  # so that a failure to submit is raised here
        executor = client.get_executor(pure=False)
        executor._max_workers = 2 * jobs * size.cpus  # how many tasks dask hands over at a time
        try:
            with _watched(client, [job.job_id for job in cluster.workers.values()]):
                yield executor
        except (CancelledError, KilledWorker):
            remedy = f"See their logs in {logs}, and prepare.time and prepare.memory. A new run resumes"
            raise InputError("prepare.jobs", "the workers ended before the cube was built", remedy) from None


@contextmanager
def _watched(client: Client, jobs: list[str]) -> Iterator[None]:
    """Cancel the tasks if no job is left to run them, for they would wait without end."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(WATCH_SECONDS):
            with suppress(InputError):  # a busy controller may not answer
                if not slurm.queued(jobs):
                    client.cancel([Future(key, client) for key in list(client.futures)])

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
