"""How far long work has come. It travels as log records, so that it crosses processes as the log does.

The terminal's bars and the status file are handlers of `ticks`. The log gets a plain line now and then.
"""

import datetime
import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self, TypeVar

log = logging.getLogger(__name__)
ticks = logging.getLogger("ice.ticks")
ticks.propagate = False
ticks.setLevel(logging.INFO)

Item = TypeVar("Item")
TICK_SECONDS, LINE_SECONDS = 0.5, 30


@dataclass(frozen=True)
class Tick:
    name: str
    done: int
    total: int
    seconds_left: float | None
    detail: str
    over: bool

    @property
    def time_left(self) -> str:
        return "" if self.seconds_left is None else f"{datetime.timedelta(seconds=round(self.seconds_left))} left"

    def __str__(self) -> str:
        parts = [f"{self.done} of {self.total} done", self.time_left, self.detail]
        return f"{self.name}: {', '.join(filter(None, parts))}"


class Meter:
    """Counts the steps of one piece of work, within a `with` block. `done` is where resumed work starts."""

    def __init__(self, name: str, total: int, done: int = 0, shown: bool = True) -> None:
        self.name, self.total, self.done, self.shown, self.detail = name, total, done, shown, ""
        self._last_tick = self._last_line = time.monotonic()
        self._first: tuple[float, int] | None = None  # the first step pays for starting up, so the pace omits it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._tell(time.monotonic(), over=True)

    def advance(self) -> None:
        now, self.done = time.monotonic(), self.done + 1
        self._first = self._first or (now, self.done)
        if now - self._last_tick >= TICK_SECONDS:
            self._tell(now, over=False)

    def _tell(self, now: float, over: bool) -> None:
        if not self.shown:
            return
        since, then = self._first or (now, self.done)
        left = (now - since) / (self.done - then) * (self.total - self.done) if self.done > then and not over else None
        tick, self._last_tick = Tick(self.name, self.done, self.total, left, self.detail, over), now
        ticks.info("%s", tick, extra={"tick": tick})
        if now - self._last_line >= LINE_SECONDS and not over:
            log.info("%s", tick)
            self._last_line = now


def tracked(items: Iterable[Item], name: str, total: int) -> Iterator[Item]:
    """The items, with a meter that advances as each is dealt with."""
    with Meter(name, total, shown=total > 0) as meter:
        for item in items:
            yield item
            meter.advance()
