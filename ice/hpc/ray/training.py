"""Run a function in every process of a worker group: in this one, or under Ray Train."""

import functools
import logging
import logging.handlers
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ice.core.errors import InputError
from ice.core.runtime.machine import allocated_cpus, allocated_gpus, available_cpus, in_allocation
from ice.core.runtime.signals import on_stop
from ice.hpc.ray import horovod
from ice.hpc.ray.launcher import cluster, is_one_machine
from ice.hpc.ray.layout import Layout, Node, live_nodes, most_trainers, training_layout
from ice.training.checkpoint import Paused
from ice.training.group import Alone, Group

log = logging.getLogger(__name__)

RESTARTS = 3  # after a worker dies or a node is lost; the function resumes from its own checkpoint

Work = Callable[[Group], None]


@dataclass(frozen=True)
class Trainers:
    """The workers of one stage. `scratch` is a folder that all of them can see."""

    layout: Layout | None  # None for this process alone
    backend: str
    scratch: Path

    def run(self, work: Work, name: str) -> None:
        """Call `work(group)` on every rank. A signal to stop waits until the ranks have saved."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            stop = Path(folder, "stop")
            with on_stop(functools.partial(_ask_to_stop, stop)) as caught, suppress(Paused):
                if self.layout:
                    self._with_restarts(work, name, self.layout, stop)
                else:
                    log.info("Training %s", name)
                    work(Alone(asked_to_stop=stop.exists))
        if caught:
            signal.raise_signal(caught[0])
            raise KeyboardInterrupt

    def _with_restarts(self, work: Work, name: str, layout: Layout, stop: Path) -> None:
        import ray.train

        for attempt in range(RESTARTS + 1):
            # A node may have been lost, in this training or an earlier one.
            if most_trainers(nodes := _usable(live_nodes()), layout.threads) < layout.workers:
                layout = training_layout(nodes, min(layout.workers, most_trainers(nodes, layout.threads) or 1))
            log.info("Training %s on %d workers with %s", name, layout.workers, self.backend)
            try:
                return _train(work, name, layout, self.backend, stop, stop.with_name(f"attempt-{attempt}"))
            except ray.train.TrainingFailedError as error:
                if stop.exists():
                    return
                causes = list(getattr(error, "worker_failures", {}).values())
                for cause in causes:
                    if isinstance(cause, InputError) or (isinstance(cause, OSError) and cause.filename):
                        raise cause from error
                why = str(causes[0] if causes else error).strip().partition("\n")[0].partition(". ")[0]
                log.warning("%s: the workers failed (%s)", name, why)
        remedy = "See ray-logs in the output folder, and check that the job has enough memory. A new run resumes"
        raise InputError(name, f"its workers failed {RESTARTS + 1} times, the last time with: {why}", remedy)


@contextmanager
def trainers(
    asked: int | None, scratch: Path, backend: str = "ddp", logs: Path | None = None, address: str | None = None
) -> Iterator[Trainers]:
    """`asked` workers, or by default one for each GPU or else each node. A single one needs no Ray."""
    if backend == "horovod":
        horovod.check_installed()
    if in_allocation() and allocated_gpus() and not torch.cuda.is_available():
        log.warning("This PyTorch cannot use the job's GPUs, so its workers train on the CPUs")
    if is_one_machine(address):
        gpus = allocated_gpus() if in_allocation() else torch.cuda.device_count()
        asked = training_layout([Node(allocated_cpus() or max(asked or 1, available_cpus()), gpus)], asked).workers
    with ExitStack() as stack:
        layout = None
        if asked != 1 or address:
            stack.enter_context(cluster(asked, logs, address))
            layout = training_layout(_usable(live_nodes()), asked)
        yield Trainers(layout, backend, scratch)


def _ask_to_stop(stop: Path) -> None:
    stop.touch()
    log.info("Stopping after this step, once the training is saved")


def _usable(nodes: list[Node]) -> list[Node]:
    """Ray counts a machine's GPU even if PyTorch is built without CUDA."""
    return nodes if in_allocation() or torch.backends.cuda.is_built() else [Node(node.cpus) for node in nodes]


def _train(work: Work, name: str, layout: Layout, backend: str, stop: Path, state: Path) -> None:
    """One attempt. Ray trains nothing under the name of a finished run, so `state` is a new folder each time."""
    import ray.train.torch
    from ray.train.v2.api.config import FailureConfig

    from ice.hpc.ray.ranks import FileRendezvous, work_as_rank

    state.mkdir()
    run_options: dict[str, Any] = {
        "failure_config": FailureConfig(controller_failure_limit=0),  # or it waits for room without end
        # Ray trains in a second thread, whose own heap would be too small to keep the largest tensors in.
        "worker_runtime_env": {"env_vars": {"MALLOC_ARENA_MAX": "1"}},
    }
    with _relayed_logs() as queue:
        rank = functools.partial(work_as_rank, work, backend, layout, queue, state / "rendezvous", stop)
        trainer = ray.train.torch.TorchTrainer(
            lambda: rank(),
            torch_config=FileRendezvous(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=layout.workers,
                use_gpu=layout.on_gpus,
                resources_per_worker={"CPU": layout.threads, "GPU": int(layout.on_gpus)},
            ),
            run_config=ray.train.RunConfig(name=name, storage_path=str(state), **run_options),
        )
        _in_thread(trainer.fit)


def _in_thread(function: Callable[[], object]) -> None:
    """In the main thread, Ray Train would take over Ctrl-C and abort the workers."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not outcome.done():  # a signal that another thread receives is handled only when this one wakes
        with suppress(TimeoutError):
            outcome.exception(0.2)
    outcome.result()


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger(record.name).handle(record)


@contextmanager
def _relayed_logs() -> Iterator[Any]:
    """A queue through which the workers' log lines and progress reach this process."""
    import ray
    from ray.util.queue import Queue
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    queue: Any = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    listener = logging.handlers.QueueListener(queue, _Relay())
    listener.start()
    try:
        yield queue
    finally:
        with suppress(ray.exceptions.RayError):  # Ray itself may be gone
            listener.stop()
            queue.shutdown(force=True)
