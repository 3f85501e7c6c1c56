"""One concentration map, in the form that every reader gives it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class IceMap:
    """Arrays over (y, x). `siconc` is in percent, and NaN on land, in the pole hole and where missing."""

    siconc: np.ndarray
    land: np.ndarray
    pole_hole: np.ndarray


@dataclass(frozen=True, eq=False)
class Observation:
    """Where a month's map is, found without reading it. It can be sent to another process."""

    path: Path
    month: int
    read: Callable[[], IceMap]
    x: np.ndarray
    y: np.ndarray
    generated: bool = False
