"""One ERA5 variable in one file, whatever the file's format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import numpy as np

from ice.core.grids.polar import POLAR_LATITUDE, Hemisphere
from ice.core.grids.space import Grid
from ice.sources.io.time_axis import Period

LOWEST_LATITUDE = 28.0  # the polar grids' corners reach 31°N and 39°S, so no row nearer the equator is read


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
    hemisphere: Hemisphere  # whose rows `grid` has, if the file has any of them
    period: Period = Period.UNKNOWN  # of a step, as far as this file alone shows
    snapshots: bool = False  # its steps are single hours, or nothing shows them to be means
    averages_hours: bool = False  # it seems to have been made from the hourly product
    summed: float = 0.0  # where each step is a sum, the share of the step's hours that went into it
    level: float | None = None  # hPa
    is_preliminary: Callable[[int], bool] = _never  # whether a step is ERA5T, which ECMWF may yet correct
    generated: bool = False
    suits_threads: bool = False  # it is read without the NetCDF or GRIB library, which serve one thread at a time


def polar_mean(values: np.ndarray, field: Field) -> float:
    """Estimate the area mean of one of a field's maps poleward of 60° from some of its columns, skipping NaN."""
    grid = field.grid
    poleward = field.hemisphere.sign * grid.lat
    rows = poleward >= min(POLAR_LATITUDE, poleward.max())
    sample = values[rows, :: 1 + grid.lon.size // 200]
    weights = np.cos(np.deg2rad(grid.lat[rows]))[:, None] * ~np.isnan(sample)
    return float(np.nansum(sample * weights) / weights.sum()) if weights.any() else np.nan


def polar_rows(hemisphere: Hemisphere, lat: np.ndarray) -> slice:
    """The rows that interpolation to a hemisphere's polar grid can need. Latitudes ascend or descend."""
    spacing = abs(np.diff(lat)).max(initial=0)
    rows = np.flatnonzero(hemisphere.sign * lat >= LOWEST_LATITUDE - spacing)
    return slice(rows[0], rows[-1] + 1) if rows.size else slice(None)
