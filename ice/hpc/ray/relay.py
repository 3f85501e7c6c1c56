"""Bring the log lines and the progress of Ray's workers back to the process that started them."""

import logging
import logging.handlers
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ice.core.runtime.progress import ticks


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger(record.name).handle(record)


def beside_driver() -> dict[str, Any]:
    """Options for an actor that takes no CPU and lives on this node, so that it outlasts the loss of another."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": here}


@contextmanager
def receiving_logs() -> Iterator[Any]:
    """Yield a queue whose records are handled as if they had been logged in this process."""
    import ray
    from ray.util.queue import Queue

    queue: Any = Queue(actor_options=beside_driver())
    listener = logging.handlers.QueueListener(queue, _Relay())
    listener.start()
    try:
        yield queue
    finally:
        with suppress(ray.exceptions.RayError):  # Ray itself may be gone
            listener.stop()
            queue.shutdown(force=True)


def send_logs(queue: Any) -> None:
    """Send this worker's records to `queue` from now on."""
    for logger in (logging.getLogger("ice"), ticks):
        logger.setLevel(logging.INFO)
        logger.handlers = [logging.handlers.QueueHandler(queue)]
