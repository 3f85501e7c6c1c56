"""ERA5 in NetCDF, from the old Climate Data Store (`time`, packed, `expver`) or the new (`valid_time`)."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.sources.era5.fields import Field, northern_rows
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import Axes, Times, find_axis, opened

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
        stamps = _stamps(Times.of(time, path))
    axes = Axes(file, variable, path, northern_rows)
    index: dict[str, int | slice] = dict(zip(axes.names, (axes.kept_rows, slice(None)), strict=True))
    for name in set(variable.dimensions) - {time.name, "expver", *axes.names}:
        if name in _LEVELS and name in file.variables:
            index[name] = int(file[name][:].argmax())  # nearest to the surface
        elif file.dimensions[name].size == 1:
            index[name] = 0
        else:
            raise InputError(path, f"has the extra dimension '{name}'", "Use the reanalysis, not its ensemble members")
    versions = np.argsort(file["expver"][:]).tolist() if "expver" in variable.dimensions else [0]
    stored = [StoredMaps.of(variable, path, time.name, {**index, "expver": version}) for version in versions]
    read = functools.partial(_read, stored, axes)
    times, generated = np.array(stamps, "datetime64[m]"), bool(getattr(file, "generated", False))
    name, units = variable.name.lower(), getattr(variable, "units", "")
    return Field(path, name, units, axes.grid, times, read, generated, suits_threads=stored[0].missing is not None)


@functools.lru_cache(maxsize=1)  # a file's variables have one axis
def _stamps(times: Times) -> list[str]:
    return [date.isoformat() for date in times.dates()]


def _read(versions: list[StoredMaps], axes: Axes, steps: Sequence[int]) -> Iterator[np.ndarray]:
    """Where there are two experiment versions, the final one (1) is taken, else the preliminary one (5)."""
    for *preferred, last in zip(*(_maps(stored, steps) for stored in versions), strict=True):
        yield axes.ordered(next((values for values in preferred if not np.isnan(values).all()), last))


def _maps(stored: StoredMaps, steps: Sequence[int]) -> Iterable[np.ndarray]:
    """Monthly means are asked for one by one, but the Climate Data Store puts many in a chunk."""
    if len(steps) > 1 or stored.depth == 1:
        return stored.read(steps)
    return [stored.read_ahead(steps[0], min(stored.depth, 12))]
