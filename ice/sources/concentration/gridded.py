"""Read a user's own concentration: `siconc` and `ocean` on any part or spacing of a polar grid."""

import datetime
import functools
from dataclasses import replace
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.core.units import conversion
from ice.sources.concentration.dates import dates_of, is_surely_a_day, lone_stamp
from ice.sources.concentration.maps import IceMap, Observation
from ice.sources.concentration.placement import Placement, on_any_spacing
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import attribute, floats
from ice.sources.io.time_axis import Period

VARIABLE = "siconc"
UNNAMED = "gridded"  # the product of a file that has no attribute `product`
_ROUNDING = 0.01  # percent, as packing leaves


def scan(file: netCDF4.Dataset, path: Path) -> list[Observation]:
    placement = on_any_spacing(file, file[VARIABLE], path)
    over_space, over_time = set(placement.dimensions), {"time", *placement.dimensions}
    found = {name: set(variable.dimensions) for name, variable in file.variables.items()}
    masks = found.get("ocean"), found.get("pole_hole", over_space)
    if found[VARIABLE] != over_time or "time" not in found or any(one not in (over_space, over_time) for one in masks):
        raise InputError(path, "is not laid out as ice reads it", "Give it siconc(time, y, x) and ocean(y, x)")
    to_percent, _ = conversion(getattr(file[VARIABLE], "units", ""), "%", path)
    stored = {name: _stored(file[name], path) for name in (VARIABLE, "ocean", "pole_hole") if name in found}
    dataset = attribute(file, "product") or UNNAMED
    generated = bool(getattr(file, "generated", False))
    observed = functools.partial(Observation, path, dataset, None, placement=placement, generated=generated)
    read_step = functools.partial(_read, path, stored, to_percent, placement)
    stamp = lone_stamp(file, path)
    sure_day = stamp.day if stamp and is_surely_a_day(file, stamp) else None
    return [
        observed(month, sure_day or day, functools.partial(read_step, step), averaged_days=days, stamp=stamp)
        for step, (month, day, days) in enumerate(dates_of(file, VARIABLE, path, Period.MONTH))
    ]


def with_runs_as_days(observations: list[Observation]) -> list[Observation]:
    """Take a file of one map for a day's if another such file has the day before or after."""
    stamps, day = {one.stamp for one in observations}, datetime.timedelta(days=1)
    return [
        replace(one, day=one.stamp.day) if one.stamp and {one.stamp - day, one.stamp + day} & stamps else one
        for one in observations
    ]


def _stored(variable: netCDF4.Variable, path: Path) -> np.ndarray | StoredMaps:
    """A variable's one map if it does not change, or else where its maps lie."""
    return StoredMaps.of(variable, path, "time", {}) if variable.ndim == 3 else floats(variable[:])


def _read(
    path: Path, stored: dict[str, np.ndarray | StoredMaps], to_percent: float, placement: Placement, step: int
) -> IceMap:
    found = {
        name: placement.upright(one.read_ahead(step, 12) if isinstance(one, StoredMaps) else one)
        for name, one in stored.items()
    }
    land = found["ocean"] != 1
    if "pole_hole" in found:
        pole_hole = found["pole_hole"] == 1
    else:
        pole_hole = placement.pole_hole_in(np.isnan(found[VARIABLE]) & ~land)
    siconc = np.where(land | pole_hole, np.nan, found[VARIABLE] * to_percent).astype(np.float32)
    if ((siconc < -_ROUNDING) | (siconc > 100 + _ROUNDING)).any():
        raise InputError(path, "has siconc outside 0 to 100%", "Correct its units, and replace flag values with NaN")
    return IceMap(siconc.clip(0, 100), land, pole_hole)
