"""The state that the ranks of one Ray Train run share. It lives in an actor, and so outlasts their restarts."""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ice.hpc.ray.jobs import RESTARTS, kept_dying
from ice.hpc.ray.relay import send_logs

log = logging.getLogger(__name__)

WAIT_SECONDS, LOOK_SECONDS = 2, 0.1


@dataclass(frozen=True)
class Status:
    outcomes: dict[str, Exception | None]  # of the jobs that have ended
    reports: dict[str, dict[str, Any]]  # the latest losses and checkpoint of each job that has given any
    stopping: bool
    over: bool  # no job is running, and none will start


class Dispatcher:
    """Hands each job to the next free rank, and keeps the jobs' outcomes and the ranks' addresses."""

    def __init__(self, works: Mapping[str, bytes], log_queue: Any = None) -> None:
        """The works stay pickled, so that this process need not import what they use."""
        if log_queue is not None:
            send_logs(log_queue)
        self._works = works
        self._running: dict[str, int] = {}  # the rank that took each job
        self._outcomes: dict[str, Exception | None] = {}
        self._deaths: Counter[str] = Counter()
        self._reports: dict[str, dict[str, Any]] = {}
        self._keys: dict[str, bytes] = {}
        self._stopping = False
        self._is_open = False

    def begin(self) -> None:
        """Open for a new set of workers."""
        self._running.clear()
        self._keys.clear()
        self._is_open = True

    def take(self, rank: int) -> tuple[str, bytes] | None:
        """Give `rank` the next job's name and pickled work, if there is one to start."""
        if self._stopping or not self._is_open or not (waiting := self._waiting()):
            return None
        self._running[waiting[0]] = rank
        return waiting[0], self._works[waiting[0]]

    def finish(self, name: str, error: Exception | None) -> None:
        self._running.pop(name, None)
        self._outcomes.setdefault(name, error)

    def lose(self, ranks: Collection[int] | None) -> None:
        """Note that these ranks have died, or with None that all count as dead. Ray Train ends the others."""
        for name, rank in self._running.items():
            if ranks is None or rank in ranks:
                self._deaths[name] += 1
                log.warning("%s: a worker died, so the workers start again from their checkpoints", name)
                if self._deaths[name] > RESTARTS:
                    self._outcomes[name] = kept_dying(name)
        self._running.clear()
        self._is_open = False

    def stop(self) -> None:
        self._stopping = True

    def report(self, name: str, values: dict[str, Any]) -> None:
        self._reports[name] = values

    def status(self) -> Status:
        over = not self._running and (self._stopping or not self._waiting())
        return Status(self._outcomes, self._reports, self._stopping, over)

    async def next_status(self, knows_of_stop: bool) -> Status:
        """Return the status after a while, or as soon as the ranks must act on it. Asking often would cost them CPU."""
        for _ in range(round(WAIT_SECONDS / LOOK_SECONDS)):
            if self.status().over or self._stopping != knows_of_stop:
                break
            await asyncio.sleep(LOOK_SECONDS)
        return self.status()

    def set_key(self, key: str, value: bytes) -> None:
        self._keys[key] = value

    def get_key(self, key: str) -> bytes | None:
        return self._keys.get(key)

    def add_to_key(self, key: str, amount: int) -> int:
        total = int(self._keys.get(key, 0)) + amount
        self._keys[key] = str(total).encode()
        return total

    def _waiting(self) -> list[str]:
        return [name for name in self._works if name not in self._running and name not in self._outcomes]
