"""A job of the scheduler, and how its failure is kept, carried between processes and told."""

import logging
import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from ice.core.errors import InputError

log = logging.getLogger(__name__)

RESTARTS = 3  # of a job whose worker died. A job that raised an error is never tried again


@dataclass(frozen=True)
class Job:
    """One piece of work that stores its own result. It may be started again, and should then resume."""

    name: str
    work: Callable[..., object]  # picklable; called as `work(group)` on every rank if it trains, else as `work()`
    trains: bool = False
    on_gpu: bool = False  # it runs a network without training it, on a GPU if there is one
    small: bool = True  # several such jobs may share a GPU, or a node's memory

    @property
    def runs_network(self) -> bool:
        return self.trains or self.on_gpu


def attempt(work: Callable[..., object], *arguments: object) -> Exception | None:
    """Call `work`, and return the error that it raises, if any."""
    try:
        work(*arguments)
    except Exception as error:
        return error
    return None


def log_failure(name: str, error: Exception) -> None:
    """Say at once that a job has failed, with the traceback if the cause is a bug."""
    if _is_bug(error):
        log.error("%s failed:\n%s", name, "".join(traceback.format_exception(error)).rstrip())
    else:
        log.error("%s failed: %s", name, error)


def portable(error: Exception) -> Exception:
    """Prepare an error for another process. Pickle would drop its traceback, and cannot rebuild every class."""
    told = "".join(traceback.format_exception(error)).rstrip()
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = None
    # A class from the user's own file could not be imported where the error arrives.
    if copy is None or not (isinstance(error, InputError) or type(error).__module__ == "builtins"):
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    if _is_bug(error):
        copy.add_note(f"In the worker:\n{told}")
    return copy


def kept_dying(name: str) -> InputError:
    """The failure of a job whose worker died at every try."""
    remedy = "Check that the job has enough memory, and see ray-logs in the output folder. A new run resumes"
    return InputError(name, f"its worker died {RESTARTS + 1} times", remedy)


def _is_bug(error: Exception) -> bool:
    return not (isinstance(error, InputError) or (isinstance(error, OSError) and error.strerror))
