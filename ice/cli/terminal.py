"""Where the log goes: plain lines, and on a terminal also bars with the time left."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ice.core.runtime import progress

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class _Bars(logging.Handler):
    """A bar for each piece of work while it lasts, with the log's lines above."""

    def __init__(self) -> None:
        super().__init__()
        self.display: Progress | None = None
        self.bars: dict[str, TaskID] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if tick := getattr(record, "tick", None):
            self._show(tick)
        elif record.name != progress.log.name:  # its lines say what the bars do
            print(record.getMessage(), file=sys.stderr)

    def _show(self, tick: progress.Tick) -> None:
        if not tick.over:
            self.display = self.display or _started_display()
            if tick.name not in self.bars:
                self.bars[tick.name] = self.display.add_task(tick.name, total=tick.total, left="")
            self.display.update(self.bars[tick.name], completed=tick.done, left=tick.time_left, refresh=True)
        elif self.display and tick.name in self.bars:
            self.display.remove_task(self.bars.pop(tick.name))
            if not self.bars:
                self.close()

    def close(self) -> None:
        if self.display:
            self.display.stop()
        self.display, self.bars = None, {}


def _started_display() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    name, left = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[left]}"))
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    display = Progress(
        name, BarColumn(), MofNCompleteColumn(), left, console=console, transient=True, auto_refresh=False
    )
    display.start()
    return display


@contextmanager
def showing_log() -> Iterator[None]:
    log, bars = logging.getLogger("ice"), sys.stderr.isatty()
    handler, loggers = (_Bars(), [log, progress.ticks]) if bars else (logging.StreamHandler(), [log])
    log.setLevel(logging.INFO)
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
        handler.close()
