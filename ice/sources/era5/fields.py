"""One ERA5 variable in one file, whatever the file's format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import numpy as np

from ice.core.grids.space import Grid
from ice.sources.io.time_axis import Period

SOUTHERNMOST = 28.0  # degrees: the polar grid's corners reach 31°N, so no row further south is read


def _never(step: int) -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Field:
    """Says where one variable's maps are, and reads them when asked. It can be sent to another process."""

    path: Path
    name: str  # the Data Store's short name
    units: str
    grid: Grid
    times: np.ndarray  # datetime64, one for each step; NaT for a mean of part of a month
    read: Callable[[Sequence[int]], Iterator[np.ndarray]]  # the (lat, lon) maps of these steps, on `grid`
    _: KW_ONLY
    period: Period = Period.UNKNOWN  # of a step, as far as this file alone shows
    snapshots: bool = False  # its steps are single hours, or nothing shows them to be means
    averages_hours: bool = False  # it seems to have been made from the hourly product
    summed: float = 0.0  # where each step is a sum, the share of the step's hours that went into it
    level: float | None = None  # hPa
    is_preliminary: Callable[[int], bool] = _never  # whether a step is ERA5T, which ECMWF may yet correct
    generated: bool = False
    suits_threads: bool = False  # it is read without the NetCDF or GRIB library, which serve one thread at a time


def arctic_mean(values: np.ndarray, grid: Grid) -> float:
    """Estimate a map's area mean north of 60°N from some of its columns, skipping NaN."""
    rows = grid.lat >= min(60, grid.lat[-1])
    sample = values[rows, :: 1 + grid.lon.size // 200]
    weights = np.cos(np.deg2rad(grid.lat[rows]))[:, None] * ~np.isnan(sample)
    return float(np.nansum(sample * weights) / weights.sum()) if weights.any() else np.nan


def northern_rows(lat: np.ndarray) -> slice:
    """The rows that interpolation to the polar grid can need. Latitudes ascend or descend."""
    spacing = abs(np.diff(lat)).max(initial=0)
    rows = np.flatnonzero(lat >= SOUTHERNMOST - spacing)
    return slice(rows[0], rows[-1] + 1) if rows.size else slice(None)
