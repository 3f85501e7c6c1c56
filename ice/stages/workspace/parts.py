"""Fan out work whose results are stored one by one, so that a killed job resumes and an addition is cheap."""

import functools
import logging
import urllib.parse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import TypeAdapter

from ice.core.runtime.fanout import Failure, FanOut
from ice.core.runtime.progress import tracked
from ice.core.store import Store

log = logging.getLogger(__name__)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Task(Generic[Value]):
    made_from: str
    compute: Callable[[], Value]


@dataclass(frozen=True)
class Parts(Generic[Value]):
    """The stored results of one kind, under `parts/KIND/`: arrays, or JSON for any other type."""

    store: Store
    kind: str
    value_type: type[Value]

    def complete(self, tasks: Mapping[str, Task[Value]], fan_out: FanOut) -> dict[str, str]:
        """Compute what is missing or stale. Returns the reason for each failure, which is never stored."""
        stale = {
            f"{label} ({self.kind})": (label, task)  # the name that the dashboard shows
            for label, task in tasks.items()
            if not self.store.has(self._name(label), task.made_from)
        }
        if stale:
            log.info("%s: %d to do, %d up to date", self.kind, len(stale), len(tasks) - len(stale))
        outcomes = tracked(fan_out(self._compute, stale), self.kind, len(stale))
        return {stale[name][0]: outcome.reason for name, outcome in outcomes if isinstance(outcome, Failure)}

    def load(self, label: str) -> Value:
        path = self.store.path(self._name(label))
        return (
            np.load(path) if self.value_type is np.ndarray else _json(self.value_type).validate_json(path.read_bytes())
        )

    def _compute(self, item: tuple[str, Task[Value]]) -> None:
        label, task = item
        value = task.compute()
        with self.store.writing(self._name(label), task.made_from) as draft:
            self._save(draft, value)

    def _save(self, path: Path, value: Value) -> None:
        if isinstance(value, np.ndarray):
            np.save(path, value)
        else:
            path.write_bytes(_json(self.value_type).dump_json(value))

    def _name(self, label: str) -> str:
        suffix = ".npy" if self.value_type is np.ndarray else ".json"
        return f"parts/{self.kind}/{urllib.parse.quote_plus(label)}{suffix}"


_json: Callable[[Any], TypeAdapter] = functools.cache(TypeAdapter)
