"""ERA5 in NetCDF, from the old Climate Data Store (`time`, packed, `expver`) or the new (`valid_time`)."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.sources.era5.fields import Field, northern_rows
from ice.sources.netcdf import Axes, dates, find_axis, floats, opened

_LEVELS = ("level", "pressure_level", "plev", "isobaricInhPa")


def scan(path: Path) -> list[Field]:
    with opened(path) as file:
        fields = [_field(file, variable, path) for variable in file.variables.values() if variable.ndim >= 3]
    if not fields:
        raise InputError(path, "has no variable over time, latitude and longitude", "Use ERA5 files as they are issued")
    return fields


def _field(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> Field:
    time = find_axis(file, variable, "time", "valid_time", "date")
    if time is None:
        raise InputError(path, f"has no time axis for {variable.name}", "Use ERA5 files as they are issued")
    if time.name == "date":  # as 20240101, in the first months of the new store
        stamps = [f"{date // 10_000}-{date // 100 % 100:02d}-{date % 100:02d}" for date in time[:].tolist()]
    else:
        stamps = [date.isoformat() for date in dates(time, path)]
    axes = Axes(file, variable, path, northern_rows)
    index: dict[str, int | slice] = dict(zip(axes.names, (axes.kept_rows, slice(None)), strict=True))
    for name in set(variable.dimensions) - {time.name, "expver", *axes.names}:
        if name in _LEVELS and name in file.variables:
            index[name] = int(file[name][:].argmax())  # nearest to the surface
        elif file.dimensions[name].size == 1:
            index[name] = 0
        else:
            raise InputError(path, f"has the extra dimension '{name}'", "Use the reanalysis, not its ensemble members")
    read = functools.partial(_read, path, variable.name, time.name, index, axes)
    times, generated = np.array(stamps, "datetime64[m]"), bool(getattr(file, "generated", False))
    return Field(path, variable.name.lower(), getattr(variable, "units", ""), axes.grid, times, read, generated)


def _read(
    path: Path, name: str, time: str, index: dict[str, int | slice], axes: Axes, steps: Sequence[int]
) -> Iterator[np.ndarray]:
    """Where there are two experiment versions, the final one (1) is taken, else the preliminary one (5)."""
    with opened(path) as file:
        variable = file[name]
        versions = np.argsort(file["expver"][:]) if "expver" in variable.dimensions else [0]
        for step in steps:
            for version in versions:
                chosen = {**index, time: step, "expver": version}
                values = floats(variable[tuple(chosen[dimension] for dimension in variable.dimensions)])
                if len(versions) == 1 or not np.isnan(values).all():
                    break
            yield axes.ordered(values)
