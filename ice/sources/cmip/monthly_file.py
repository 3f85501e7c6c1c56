"""Read the steps of one variable from one CMIP or CESM file, in known units and in standard order."""

import re
from collections.abc import Generator, Sequence
from pathlib import Path

import netCDF4
import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import conversion
from ice.sources.cmip import identity, names
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import Axes, find_axis, floats, opened
from ice.sources.io.spans import spans_of
from ice.sources.io.time_axis import Period, TimeAxis, months_in_name, read_time_axis

LEVEL_TOLERANCE = 1.0  # Pa
SNOWFALLS = "prsn", "PRECSL", "PRECSC"  # a region can have none in a day, and none of the last, convective, in a month
_ONE_MONTH = re.compile(r"[._](\d{4})-?(0[1-9]|1[0-2])\.nc4?$")
_NO_MEAN = re.compile(r"time: *(max|min|range|var|standard_dev)\w*")


class MonthlyFile:
    """One variable in one file. Its steps are usually months, but may be days, seasons or years.

    Values are converted to `units`, if given, and none may lie below `lowest`. `level` picks a pressure level in Pa,
    and `member` a member, where the file has several.
    """

    def __init__(
        self,
        path: Path,
        variable: str,
        units: str | None,
        level: float | None,
        member: str | None,
        lowest: float | None,
    ) -> None:
        self.path, self.variable, self.units, self.lowest = path, variable, units, lowest
        with opened(path) as file:
            if variable not in file.variables:
                raise InputError(path, f"has no variable '{variable}'", "Correct its name, or the variable's")
            values = file[variable]
            self.axes = Axes(file, values, path)
            time, self.time = time_axis_of(file, variable, path)
            self.members = identity.members_in(file)
            others = set(values.dimensions) - {time, *self.axes.names}
            index: dict[str, int | slice] = {name: self._index(file, name, level, member) for name in others}
            self.maps = StoredMaps.of(values, path, time, index)
            self.given_units = str(getattr(values, "units", "")).strip() or units
            self._check_is_mean(str(getattr(values, "cell_methods", "")))
            self.stated = identity.stated_run(file)
            self.credit = str(getattr(file, "further_info_url", ""))
            self.generated = bool(getattr(file, "generated", False))
        self.spans = spans_of(self.time)
        self.days: list[float] = self.time.lengths.tolist()
        self._conversion(0)  # unknown units are refused now

    @property
    def years(self) -> tuple[int, int]:
        """The first and the last."""
        first, last = self.time.span
        return first // 12, last // 12

    def read(self, steps: Sequence[int]) -> Generator[np.ndarray]:
        """The map of each step, with NaN where it is masked. One that holds lost data is refused."""
        for step, stored in zip(steps, self.maps.read(steps), strict=False):
            if stored[0, 0] == 0 and not stored.any() and not self._may_vanish:
                fault = f"has only zeros in {self.spans[step]}, as lost data read"
                raise InputError(self.path, fault, "Download it again, or mask that step")
            factor, offset = self._conversion(step)
            if self.lowest is not None and (low := float(np.fmin.reduce(stored, None)) * factor + offset) < self.lowest:
                found = f"{self.variable} falls to {low:.4g} {self.units}"
                fault = f"has an implausible magnitude in {self.spans[step]}: {found}"
                raise InputError(self.path, fault, "Correct its units or its missing value, or download it again")
            values = self.axes.ordered(stored)
            yield values if (factor, offset) == (1, 0) else values * np.float64(factor) + offset

    @property
    def _may_vanish(self) -> bool:
        return self.variable in (SNOWFALLS if self.time.period is Period.DAY else SNOWFALLS[-1:])

    def _conversion(self, step: int) -> tuple[float, float]:
        if not self.units or self.given_units == self.units:
            return 1.0, 0.0
        month_days = round(self.time.lengths[step]) if self.time.month_counts[step] == 1 else None
        return conversion(self.given_units, self.units, self.path, month_days)

    def _index(self, file: netCDF4.Dataset, dimension: str, level: float | None, member: str | None) -> int:
        """The position to read along a dimension that is not time, latitude or longitude."""
        axis, is_single = file.variables.get(dimension), file.dimensions[dimension].size == 1
        if dimension in identity.MEMBER_DIMENSIONS and self.members and not is_single:
            if self.members.count(member or "") != 1:
                fault = f"has the members {', '.join(self.members[:5])}, and not {member} once"
                raise InputError(self.path, fault, "Take the member out of its name, and label each member once")
            return self.members.index(member or "")
        has_levels = axis is not None and dimension not in (*identity.MEMBER_DIMENSIONS, "dcpp_init_year")
        if level is not None and axis is not None and has_levels:
            distance = abs(floats(axis[:]) * conversion(getattr(axis, "units", "Pa"), "Pa", self.path)[0] - level)
            if not distance.min() <= LEVEL_TOLERANCE:
                raise InputError(self.path, f"has no level at {level:g} Pa", "Use a file that has it")
            return int(distance.argmin())
        if not is_single:
            raise InputError(self.path, f"has the extra dimension '{dimension}'", "Keep time, latitude and longitude")
        return 0

    def _check_is_mean(self, cell_methods: str) -> None:
        is_sum = "time: sum" in cell_methods and (self.time.averaged_from or self.time.period is Period.SEASON)
        if is_sum or _NO_MEAN.search(cell_methods):
            fault = f"holds no means of {self.variable}: its cell_methods are '{cell_methods}'"
            raise InputError(self.path, fault, "Use monthly means")


def time_axis_of(file: netCDF4.Dataset, variable: str, path: Path) -> tuple[str, TimeAxis]:
    """The name of a variable's time dimension, and its steps."""
    time = find_axis(file, file[variable], "time", "valid_time")
    if time is None:
        raise InputError(path, f"has no time axis for {variable}", "Use monthly means, or write a summer file")
    named = months_in_name(path.name)
    if not named and time.size == 1 and (one := _ONE_MONTH.search(path.name)):
        named = (months.number(int(one[1]), int(one[2])),) * 2
    assumed = Period.MONTH if time.size == 1 and (not named or named[0] == named[1]) else None
    is_cesm = "case" in file.ncattrs() or bool(names.cesm_case_in(path.name)) or variable.isupper()
    return time.name, read_time_axis(file, time, path, assumed, named, stamps_ends=is_cesm or None)
