"""Start Ray Train runs and watch them. Ray Train places the workers, and starts them again if one dies."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ray
import ray.train.backend
from ray import cloudpickle
from ray.train.v2.api.callback import UserCallback
from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from ice.core.errors import InputError
from ice.core.runtime.threads import in_background
from ice.hpc.ray.dispatcher import Dispatcher
from ice.hpc.ray.jobs import RESTARTS
from ice.hpc.ray.layout import Run
from ice.hpc.ray.relay import beside_driver

TICK_SECONDS, POLL_SECONDS = 0.1, 2

Outcome = tuple[str, Exception | None]


def train(
    runs: Sequence[Run], backend: str, scratch: Path, log_queue: Any, asked_to_stop: Callable[[], bool]
) -> Iterator[Outcome]:
    """Start all `runs` at once, and yield each job's name and error as it ends.

    `scratch` is a folder that every node sees. Once `asked_to_stop`, this returns when the running jobs have saved.
    """
    scratch.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        active = []
        for run in runs:
            # Ray trains nothing under the name of a finished run, so each gets a new folder.
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True))
            active.append(_ActiveRun(run, backend, folder, log_queue))
            stack.callback(active[-1].dispatcher.stop.remote)
        while active := [one for one in active if not one.has_ended]:
            time.sleep(TICK_SECONDS)
            for one in active:
                yield from one.poll(asked_to_stop())


class _ActiveRun:
    def __init__(self, run: Run, backend: str, folder: str, log_queue: Any) -> None:
        works = {job.name: cloudpickle.dumps(job.work) for job in run.jobs}
        self.dispatcher: Any = ray.remote(Dispatcher).options(**beside_driver()).remote(works, log_queue)
        self.has_ended = False
        self._pending = list(works)
        self._poll_due = 0.0
        # In the main thread, Ray Train would take over Ctrl-C and abort the workers before they have saved.
        self._fit = in_background(_trainer(run, backend, folder, self.dispatcher, log_queue).fit)

    def poll(self, stop: bool) -> Iterator[Outcome]:
        """Yield the outcomes that are new."""
        is_done = self._fit.done()
        if stop:
            ray.get(self.dispatcher.stop.remote())
        elif not is_done and time.monotonic() < self._poll_due:
            return
        self._poll_due = time.monotonic() + POLL_SECONDS
        status = ray.get(self.dispatcher.status.remote())
        self.has_ended = is_done or (stop and status.over)
        for name in list(self._pending):
            if name in status.outcomes:
                self._pending.remove(name)
                yield name, status.outcomes[name]
            elif is_done and not stop:
                yield name, _gave_up(name, self._fit.exception())


def _gave_up(name: str, error: BaseException | None) -> InputError:
    why = " ".join(str(error).strip().splitlines()[:2])
    return InputError(name, f"Ray Train gave up ({why})", "See ray-logs in the output folder. A new run resumes")


def _trainer(run: Run, backend: str, folder: str, dispatcher: Any, log_queue: Any) -> DataParallelTrainer:
    layout, is_data_parallel = run.layout, run.is_data_parallel

    def work() -> None:
        from ice.hpc.ray.ranks import Worker  # so that Ray Train's controller need not import PyTorch

        Worker(dispatcher, log_queue, layout, backend if is_data_parallel else None).run()

    # With a range of workers, Ray Train goes on with the nodes that are left when one is lost.
    is_elastic = len(ray.nodes()) > 1 and layout.workers > 1
    scaling = ScalingConfig(
        num_workers=(1, layout.workers) if is_elastic else layout.workers,
        use_gpu=layout.gpus > 0,
        resources_per_worker={"CPU": layout.threads, "GPU": layout.gpus},
    )
    config: Any = RunConfig(
        name=re.sub(r"[^\w.-]+", "-", run.name),
        storage_path=folder,
        failure_config=FailureConfig(max_failures=(RESTARTS + 1) * len(run.jobs), controller_failure_limit=RESTARTS),
        checkpoint_config=CheckpointConfig(num_to_keep=1),
        callbacks=[_TellDeaths(dispatcher, is_data_parallel)],
        # Training has a thread of its own, whose own heap would be too small to keep the largest tensors in.
        worker_runtime_env={"env_vars": {"MALLOC_ARENA_MAX": "1"}},
    )
    return DataParallelTrainer(work, backend_config=_OwnRendezvous(), scaling_config=scaling, run_config=config)


class _TellDeaths(UserCallback):
    """Tells the dispatcher which ranks died, so that a job that kills its worker does not take the others along."""

    def __init__(self, dispatcher: Any, is_data_parallel: bool) -> None:
        self._dispatcher, self._is_data_parallel = dispatcher, is_data_parallel

    def after_exception(self, run_context: object, worker_exceptions: dict[int, Exception]) -> None:
        ray.get(self._dispatcher.lose.remote(None if self._is_data_parallel else list(worker_exceptions)))


class _SharedGpus(ray.train.backend.Backend):
    share_cuda_visible_devices = True  # NCCL needs to see the GPUs of the node's other ranks


class _OwnRendezvous(ray.train.backend.BackendConfig):
    """Leaves the process group to the ranks, for the reasons in `rendezvous`."""

    @property
    def backend_cls(self) -> type:
        return _SharedGpus
