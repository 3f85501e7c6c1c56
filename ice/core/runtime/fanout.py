"""The fan-out: call a plain function for each item, and get a result or a failure for each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ice.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    reason: str


RETRIES = 2  # of an item whose worker died; one that met bad data is not tried again
KEPT_DYING = Failure(f"its worker died {RETRIES + 1} times")


class FanOut(Protocol):
    def __call__(
        self, function: Callable[[Item], Result], items: Mapping[str, Item]
    ) -> Iterator[tuple[str, Result | Failure]]:
        """Yield each item's name and outcome, in any order. Items hold paths, never open files."""


def attempt(function: Callable[[Item], Result], item: Item) -> Result | Failure:
    """Bad data costs one item. A full disk or exhausted memory is no item's fault, and stops the job."""
    try:
        return function(item)
    except InputError as error:
        return Failure(error.reason)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def in_process(function: Callable[[Item], Result], items: Mapping[str, Item]) -> Iterator[tuple[str, Result | Failure]]:
    return ((name, attempt(function, item)) for name, item in items.items())
