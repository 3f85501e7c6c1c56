"""Seasonal means of one variable, from the monthly files of one CMIP or CESM run."""

import datetime
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.core.variables import conversion
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import MOST_STEPS, Axes, Times, find_axis, floats, opened

SUMMER = (6, 7, 8)
WHOLE_YEAR = tuple(range(1, 13))
LEVEL_TOLERANCE = 1.0  # Pa

Month = tuple[int, int]  # the year, and 1 to 12


class _Step(NamedTuple):
    position: int  # on the file's time axis
    days: int


class MonthlyFiles:
    """Knows which file holds each month. A month that is in two files is taken from the first.

    Values are converted to `units`, if given. `level` picks a pressure level in Pa, if there are levels.
    """

    def __init__(
        self, paths: Sequence[Path], variable: str, units: str | None = None, level: float | None = None
    ) -> None:
        files = [_File(path, variable, units, level) for path in paths]
        self.grid, self.credit, self.generated = files[0].axes.grid, files[0].credit, files[0].generated
        for file in files:
            if not file.axes.grid.matches(self.grid):
                raise InputError(file.path, f"is on another grid than {files[0].path}", "Keep the files of one grid")
        self.holders = {month: file for file in reversed(files) for month in file.steps}

    def years(self, season: Sequence[int] = SUMMER) -> list[int]:
        """The years that have every month of the season."""
        found = Counter(year for year, month in self.holders if month in season)
        return sorted(year for year, count in found.items() if count == len(season))

    def means(self, years: Sequence[int], season: Sequence[int] = SUMMER) -> Iterator[np.ndarray]:
        """One (lat, lon) map for each year, with months weighted by their length.

        A cell that is masked in any month is NaN. Only the season is read.
        """
        by_file = itertools.groupby(itertools.product(years, season), self.holders.__getitem__)
        maps = itertools.chain.from_iterable(file.read(own) for file, own in by_file)
        for year in years:
            days = [self.holders[year, month].steps[year, month].days for month in season]
            mean = next(maps) * np.float64(days[0] / sum(days))
            for count in days[1:]:
                mean += next(maps) * np.float64(count / sum(days))
            yield mean


class _File:
    def __init__(self, path: Path, variable: str, units: str | None, level: float | None) -> None:
        self.path = path
        with opened(path) as file:
            if variable not in file.variables:
                raise InputError(path, f"has no variable '{variable}'", "Copy or download it again")
            values = file[variable]
            self.axes = Axes(file, values, path)
            time = find_axis(file, values, "time")
            if time is None or values.dimensions[0] != time.name or not 0 < time.size <= MOST_STEPS:
                raise InputError(path, "has no usable time axis as its first dimension", "Use monthly files")
            self.steps = _steps(file, time, path)
            others = [name for name in values.dimensions[1:] if name not in self.axes.names]
            levels: dict[str, int | slice] = {name: _level_index(file, name, level, path) for name in others}
            self.maps = StoredMaps.of(values, path, time.name, levels)
            self.factor, self.offset = conversion(getattr(values, "units", units), units, path) if units else (1.0, 0.0)
            self.credit = str(getattr(file, "further_info_url", ""))
            self.generated = bool(getattr(file, "generated", False))

    def read(self, months: Iterable[Month]) -> Iterator[np.ndarray]:
        for values in map(self.axes.ordered, self.maps.read([self.steps[month].position for month in months])):
            yield values if (self.factor, self.offset) == (1, 0) else values * np.float64(self.factor) + self.offset


def _steps(file: netCDF4.Dataset, time: netCDF4.Variable, path: Path) -> dict[Month, _Step]:
    bounds = file.variables.get(getattr(time, "bounds", ""))
    has_bounds = bounds is not None and bounds.shape == (time.size, 2)
    values = floats(bounds[:]).mean(axis=1) if bounds is not None and has_bounds else floats(time[:])
    if not np.all(np.diff(values) >= 0):
        raise InputError(path, "has a damaged time axis, as a truncated file does", "Copy or download it again")
    steps = _by_month(Times.of(time, path, values), is_cesm_stamp=not has_bounds and "case" in file.ncattrs())
    if len(steps) < len(np.unique(values)):
        raise InputError(path, "has several steps in a month", "Use monthly means")
    return steps


@functools.lru_cache(maxsize=64)  # the members of a run have the same axes
def _by_month(times: Times, is_cesm_stamp: bool) -> dict[Month, _Step]:
    """The first step in each month. CESM stamps a month's mean at the first instant of the next month."""
    dates = times.dates()
    if is_cesm_stamp and all(date.day == 1 for date in dates):
        dates = [date - datetime.timedelta(days=1) for date in dates]
    return {(date.year, date.month): _Step(place, date.daysinmonth) for place, date in reversed(list(enumerate(dates)))}


def _level_index(file: netCDF4.Dataset, dimension: str, level: float | None, path: Path) -> int:
    axis = file.variables.get(dimension)
    if level is None or axis is None:
        if file.dimensions[dimension].size == 1:
            return 0
        raise InputError(path, f"has the extra dimension '{dimension}'", "Keep time, latitude and longitude")
    distance = abs(floats(axis[:]) * conversion(getattr(axis, "units", "Pa"), "Pa", path)[0] - level)
    if not distance.min() <= LEVEL_TOLERANCE:
        raise InputError(path, f"has no level at {level:g} Pa", "Use a file that has it")
    return int(distance.argmin())
