"""What every side of a benchmark is given, and what it returns."""

import importlib
import resource
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")
Side = tuple[str, ...]  # a module of this package, a function in it, and that function's options


@dataclass(frozen=True)
class Setup:
    folder: Path
    device: str

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder of inputs, which is generated once. It is read through, so that every side finds it in memory."""
        if not (self.folder / name).exists():
            draft = self.fresh("draft")
            make(draft)
            draft.rename(self.folder / name)
        files = filter(Path.is_file, (self.folder / name).rglob("*"))
        for path in {path.stat().st_ino: path for path in files}.values():
            with path.open("rb") as file:
                while file.read(2**20):
                    pass
        return self.folder / name

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name


@dataclass(frozen=True)
class Measured:
    seconds: list[float]
    answers: dict[str, np.ndarray]
    notes: dict[str, float] = field(default_factory=dict)

    def distance(self, peer: "Measured", name: str) -> float:
        """Relative to the peer's answer. For an `error`, only being worse counts."""
        ours, theirs = self.answers[name], peer.answers[name]
        if name == "error":
            return max(0.0, float(ours / theirs) - 1)
        return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


class Stopwatch:
    """Wraps training examples, and notes when each epoch first reads them.

    The loop waits for the device at the end of an epoch, so these times hold all of its work.
    """

    def __init__(self, examples: Any) -> None:
        self.examples = examples
        self.began: dict[int, float] = {}

    def __len__(self) -> int:
        return len(self.examples)

    def read(self, indices: Sequence[int], epoch: int) -> tuple[Any, ...]:
        self.began.setdefault(epoch, time.perf_counter())
        return self.examples.read(indices, epoch)

    def step_seconds(self, batch_size: int) -> list[float]:
        """Give the mean time of a step in each epoch but the first, which warms up, and the last."""
        return (np.diff(list(self.began.values()))[1:] * batch_size / len(self)).tolist()


def call(side: Side, setup: Setup) -> Measured:
    return getattr(importlib.import_module(f"tools.bench.{side[0]}"), side[1])(setup, *side[2:])


def timed(function: Callable[[], Result]) -> tuple[float, Result]:
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def seconds_from_the_shell(module: str, *arguments: object) -> float:
    """Time `python -m module`. What it prints is shown only if it fails."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    seconds, done = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stderr}")
    return seconds


def peak_gb(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss / 1e6


def weather(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Noise of full rank and unit spread over (..., y, x): mostly broad patterns, as in real fields."""
    from scipy import ndimage

    coarse = random.standard_normal((*shape[:-2], 14, 22), np.float32)
    up, across = (ndimage.zoom(np.eye(few), (many / few, 1)) for many, few in zip(shape[-2:], (14, 22), strict=True))
    return up.astype(np.float32) @ coarse @ across.T.astype(np.float32) + 0.3 * random.standard_normal(
        shape, np.float32
    )
