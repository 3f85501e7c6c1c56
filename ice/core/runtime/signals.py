"""The three ways to be asked to stop: Ctrl-C, SIGTERM, and the SIGUSR1 that Slurm sends before the time limit."""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
_SET_PARENT_DEATH_SIGNAL = 1  # from prctl.h


def die_with_parent() -> None:
    """Have Linux kill this process when the thread that started it ends, however that happens."""
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def on_stop(react: Callable[[], object] = interrupt) -> Iterator[list[int]]:
    """Call `react` at the first such signal in the block, and yield the list of those that come.

    Slurm may send several, and the later ones must not break into the clean-up. A second Ctrl-C does.
    """
    caught: list[int] = []

    def handle(number: int, _frame: object) -> None:
        caught.append(number)
        if len(caught) == 1:
            react()
        elif number == signal.SIGINT:
            interrupt()

    with keeping_handlers() as numbers:
        for number in numbers:
            signal.signal(number, handle)
        yield caught


@contextmanager
def keeping_handlers() -> Iterator[list[signal.Signals]]:
    """Undo what the block does to the handlers. Yields the signals that this thread may handle."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS if is_main}
    try:
        yield [number for number, handler in before.items() if handler != signal.SIG_IGN]
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
