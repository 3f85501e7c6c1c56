"""Read ERA5 in NetCDF or Zarr: from the old or the new Climate Data Store, from NCAR, or after cdo or xarray."""

import functools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.core.grids.polar import Hemisphere
from ice.core.units import DAY, HOUR
from ice.sources.averaging import last_statistic, read_axis_of_monthly_product
from ice.sources.era5.fields import Field, polar_rows
from ice.sources.era5.names import PARAMETERS, short_name
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import Axes, attribute, find_axis, floats, opened
from ice.sources.io.time_axis import Period, TimeAxis

_LEVELS = ("level", "lev", "pressure_level", "plev", "isobaricInhPa")
_FORECAST_STEPS = ("step", "forecast_hour")
_PRELIMINARY = "5"  # the `expver` of ERA5T
_USE_FINER = "Use monthly means, or finer steps"


def scan(path: Path, hemisphere: Hemisphere) -> list[Field]:
    with opened(path) as file:
        variables = [
            variable
            for name, variable in file.variables.items()
            if variable.ndim >= (2 if short_name(name) in PARAMETERS else 3) and not name.endswith(("bnds", "bounds"))
        ]
        fields = [_field(file, variable, path, hemisphere) for variable in variables]
    if not fields:
        raise InputError(path, "has no variable over time, latitude and longitude", "Leave it out of data.era5")
    return fields


def _field(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path, hemisphere: Hemisphere) -> Field:
    name = short_name(variable.name) if getattr(variable, "table", 128) == 128 else variable.name
    time = _time(file, variable, path)
    as_issued = _is_as_issued(file, variable, time)
    axis = read_axis_of_monthly_product(file, time, path, as_issued)
    if axis.period in (Period.SEASON, Period.YEAR, Period.YEARS):
        remedy = _USE_FINER if axis.has_bounds else f"{_USE_FINER}. If these are single months, give time its bounds"
        raise InputError(path, f"has {axis.period.value} steps", remedy)
    is_sum = name in PARAMETERS and last_statistic(variable, path, bool(PARAMETERS[name].amount)) == "sum"
    step_type = getattr(variable, "GRIB_stepType", "")
    is_monthly_product = step_type.startswith("avg") or re.search("moda|mnth", attribute(file, "history"))

    axes = Axes(file, variable, path, functools.partial(polar_rows, hemisphere))
    index, level = _index(file, variable, path, (*time.dimensions, *axes.names))
    index |= dict(zip(axes.names, (axes.kept_rows, slice(None)), strict=True))
    versions = np.argsort(file["expver"][:]).tolist() if "expver" in variable.dimensions else [0]
    read: Callable[[Sequence[int]], Iterator[np.ndarray]]
    if time.ndim:
        stored = [StoredMaps.of(variable, path, time.dimensions[0], {**index, "expver": one}) for one in versions]
        read = functools.partial(_read, stored, axes)
    else:
        stored = []
        read = functools.partial(_read_only_map, path, variable.name, [index[one] for one in variable.dimensions], axes)
    return Field(
        path,
        name,
        str(getattr(variable, "units", "")),
        axes.grid,
        _times(axis),
        read,
        hemisphere=hemisphere,
        period=Period.HOURS if "mnth" in attribute(file, "history") and as_issued else _period(axis),
        snapshots=as_issued and not is_monthly_product and step_type in ("instant", "accum"),
        averages_hours=step_type == "accum" or axis.averaged_from is Period.HOURS,
        summed=_share_summed(file, time, axis) if is_sum else 0.0,
        level=level,
        is_preliminary=_preliminary(file, stored),
        generated=bool(getattr(file, "generated", False)),
        suits_threads=bool(stored) and stored[0].missing is not None,
    )


def _time(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> netCDF4.Variable:
    """Find the time at which each step is valid. After cfgrib, `time` is the start of a forecast instead."""
    if any(file.dimensions[name].size > 1 for name in _FORECAST_STEPS if name in variable.dimensions):
        fault = f"has {variable.name} by the start and the hour of a forecast, not along one time axis"
        raise InputError(path, fault, "Use the GRIB file, monthly means, or the Data Store's NetCDF")
    found = [file.variables.get("valid_time"), find_axis(file, variable, "time", "date"), file.variables.get("time")]
    for time in found:
        if time is not None and time.ndim <= 1 and set(time.dimensions) <= set(variable.dimensions):
            return time
    raise InputError(path, f"has no time axis for {variable.name}", "Give it one, or leave it out of data.era5")


def _is_as_issued(file: netCDF4.Dataset, variable: netCDF4.Variable, time: netCDF4.Variable) -> bool:
    """Whether no one has averaged the file, which drops the new store's `expver` and the old store's packing."""
    history = attribute(file, "history")
    is_new = "expver" in file.variables and file["expver"].dimensions == time.dimensions != ()
    is_old = "grib_to_netcdf" in history and variable.dtype == np.int16
    return (is_new or is_old) and "cdo" not in history and "cell_methods" not in variable.ncattrs()


def _share_summed(file: netCDF4.Dataset, time: netCDF4.Variable, axis: TimeAxis) -> float:
    """The share of a step's hours that went into its sum: a sixth, if cdo added up every sixth hour's total."""
    if axis.averaged_from is not Period.HOURS:
        return 1.0 if axis.has_bounds or axis.period is not Period.HOURS else 0.0
    bounds = file[getattr(time, "bounds", f"{time.name}_bnds")]
    edges = axis.calendar.days(floats(bounds[...]).reshape(-1, 2), getattr(bounds, "units", time.units))
    spacing = np.median(axis.lengths - (edges[:, 1] - edges[:, 0])) * DAY
    return min(1.0, HOUR / spacing) if spacing > 0 else 1.0


def _period(axis: TimeAxis) -> Period:
    """The period of a file's steps.

    The Data Store dates monthly accumulations at 06:00 and other means at 00:00, so merging its two files gives each
    month two steps, one of them blank.
    """
    return Period.MONTH if set(np.unique(axis.days)) == {0, 0.25} else axis.period


def _times(axis: TimeAxis) -> np.ndarray:
    if axis.period in (Period.MONTH, Period.DAYS):
        return np.where(axis.month_counts == 1, axis.times, np.datetime64("NaT"))
    return axis.times


def _index(
    file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path, known: tuple[str, ...]
) -> tuple[dict[str, int | slice], float | None]:
    """Choose a position along each further dimension, and give the pressure of the level nearest to the surface."""
    index: dict[str, int | slice] = {}
    level = None
    for name in set(variable.dimensions) - {"expver", *known}:
        if name in _LEVELS and name in file.variables:
            levels = floats(file[name][:])
            index[name] = int(levels.argmax())
            level = float(levels.max() / 100 if getattr(file[name], "units", "") == "Pa" else levels.max())
        elif file.dimensions[name].size == 1:
            index[name] = 0
        else:
            remedy = "Use the reanalysis, not its ensemble members" if name == "number" else "Choose one along it"
            raise InputError(path, f"has the extra dimension '{name}'", remedy)
    return index, level


def _preliminary(file: netCDF4.Dataset, stored: list[StoredMaps]) -> Callable[[int], bool]:
    """Make the function that says whether a step is ERA5T."""
    if len(stored) > 1:
        return functools.partial(_is_blank, stored[0])
    versions = np.asarray(file["expver"][...] if "expver" in file.variables else "")
    versions = netCDF4.chartostring(versions) if versions.dtype == "S1" else versions
    marked = [str(version).lstrip("0") == _PRELIMINARY for version in versions.flat]
    return _always if all(marked) else functools.partial(operator.contains, frozenset(np.flatnonzero(marked).tolist()))


def _always(step: int) -> bool:
    return True


def _is_blank(stored: StoredMaps, step: int) -> bool:
    return all(np.isnan(values).all() for values in stored.read([step]))


def _read_only_map(
    path: Path, name: str, index: list[int | slice], axes: Axes, steps: Sequence[int]
) -> Iterator[np.ndarray]:
    with opened(path) as file:
        values = floats(file[name][tuple(index)])
    yield axes.ordered(values)


def _read(versions: list[StoredMaps], axes: Axes, steps: Sequence[int]) -> Iterator[np.ndarray]:
    """Read some steps. Of two experiment versions the final one (1) is taken, or else the preliminary one (5)."""
    for *preferred, last in zip(*(_maps(stored, steps) for stored in versions), strict=True):
        yield axes.ordered(next((values for values in preferred if not np.isnan(values).all()), last))


def _maps(stored: StoredMaps, steps: Sequence[int]) -> Iterable[np.ndarray]:
    """Monthly means are asked for one by one, but the Climate Data Store puts many in a chunk."""
    if len(steps) > 1 or stored.depth == 1:
        return stored.read(steps)
    return [stored.read_ahead(steps[0], min(stored.depth, 12))]
