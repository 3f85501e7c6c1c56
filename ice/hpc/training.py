"""Run a function in every process of a worker group: in this one, or under Ray Train."""

import logging
import logging.handlers
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ice.core.errors import InputError
from ice.hpc.launcher import cluster
from ice.training.group import Alone, Group

RESTARTS = 2  # after a worker dies; the function resumes from its own checkpoint


def count_workers(asked: int | None) -> int:
    """One for each GPU unless the user says otherwise."""
    gpus = torch.cuda.device_count()
    if asked and gpus and asked > gpus:
        fault = f"is {asked}, but the number of visible GPUs is {gpus}"
        raise InputError("workers", fault, "Lower it, or set CUDA_VISIBLE_DEVICES= to train on the CPUs")
    return asked or max(1, gpus)


def run_in_group(work: Callable[[Group], None], workers: int, name: str, scratch: Path) -> None:
    """Call `work(group)` on every rank. `scratch` is a folder that all of them can see."""
    if workers == 1:
        return work(Alone())
    with cluster(workers), _relayed_logs() as queue, _own_interrupts():
        import ray.train.torch

        from ice.hpc.ranks import FileRendezvous, work_as_rank

        threads = max(1, int(ray.cluster_resources()["CPU"]) // workers)
        gpus = int(torch.cuda.is_available())
        scratch.mkdir(parents=True, exist_ok=True)
        # Ray trains nothing under the name of a finished run, so its state lives in a new folder each time.
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as state:
            trainer = ray.train.torch.TorchTrainer(
                lambda: work_as_rank(work, threads, queue, Path(state)),
                torch_config=FileRendezvous(),
                scaling_config=ray.train.ScalingConfig(
                    num_workers=workers,
                    use_gpu=bool(gpus),
                    resources_per_worker={"CPU": threads, "GPU": gpus},
                ),
                run_config=ray.train.RunConfig(
                    name=name,
                    storage_path=state,
                    failure_config=ray.train.FailureConfig(max_failures=RESTARTS),
                ),
            )
            try:
                trainer.fit()
            except ray.train.WorkerGroupError as error:
                for cause in error.worker_failures.values():
                    if isinstance(cause, InputError | OSError):
                        raise cause from error
                raise


@contextmanager
def _relayed_logs() -> Iterator[Any]:
    """A queue through which the workers' log lines reach this process's log and terminal."""
    from ray.util.queue import Queue

    queue: Any = Queue(actor_options={"num_cpus": 0})
    listener = logging.handlers.QueueListener(queue, logging.getLogger("ice"))  # type: ignore[arg-type]
    listener.start()
    try:
        yield queue
    finally:
        listener.stop()
        queue.shutdown()


@contextmanager
def _own_interrupts() -> Iterator[None]:
    """Ray Train takes over Ctrl-C for good, and answers it with exit status 0. Undo both."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        raise (stop if stop.code else KeyboardInterrupt) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
