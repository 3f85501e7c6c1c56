"""One ERA5 variable in one file, whatever the file's format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ice.core.grids.space import Grid

SOUTHERNMOST = 28.0  # degrees: the polar grid's corners reach 31°N, so no row further south is read


@dataclass(frozen=True, eq=False)
class Field:
    """It can be sent to another process."""

    path: Path
    name: str  # ERA5's short name
    units: str
    grid: Grid
    times: np.ndarray  # datetime64, one for each step
    read: Callable[[Sequence[int]], Iterator[np.ndarray]]  # the (lat, lon) maps of these steps, on `grid`
    generated: bool = False
    suits_threads: bool = False  # it is read without the NetCDF or GRIB library, which serve one thread at a time


def northern_rows(lat: np.ndarray) -> slice:
    """The rows that interpolation to the polar grid can need. Latitudes ascend or descend."""
    spacing = abs(np.diff(lat)).max(initial=0)
    rows = np.flatnonzero(lat >= SOUTHERNMOST - spacing)
    return slice(rows[0], rows[-1] + 1) if rows.size else slice(None)
