"""Small reads through netCDF4, which opens a file several times faster than xarray."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cftime
import netCDF4
import numpy as np

from ice.core.errors import InputError, reading
from ice.core.regrid import standard_order, wrap
from ice.core.space import Grid

_LIBRARY_LOCK = threading.RLock()  # the NetCDF library crashes if two threads use it at once
MOST_STEPS = 1_000_000  # hourly since 1940 is 760,000
MOST_CELLS = 30_000_000  # in one map; a 0.1° grid has 6.5 million


@contextmanager
def opened(path: Path) -> Iterator[netCDF4.Dataset]:
    with _LIBRARY_LOCK, reading(path, "NetCDF"), netCDF4.Dataset(path) as file:
        yield file


def floats(values: Any) -> np.ndarray:
    """What netCDF4 read, with NaN where it is masked."""
    return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32), copy=False), np.nan)


def attribute(file: netCDF4.Dataset, *names: str) -> str:
    """The first of these global attributes that the file has, as text."""
    return next((str(file.getncattr(name)) for name in names if name in file.ncattrs()), "")


def dates(time: netCDF4.Variable, path: Path, values: np.ndarray | None = None) -> list[cftime.datetime]:
    """A time axis, or other `values` in its units, as dates in its calendar."""
    if not 0 < time.size <= MOST_STEPS:
        raise InputError(path, f"has {time.size:,} time steps", f"Give it from 1 to {MOST_STEPS:,}")
    values = np.atleast_1d(floats(time[...]) if values is None else values)
    if not np.isfinite(values).all():
        raise InputError(path, "has a damaged time axis, as a truncated file does", "Copy or download it again")
    return list(
        _dates(values.astype(float).tobytes(), getattr(time, "units", ""), getattr(time, "calendar", "standard"))
    )


@functools.lru_cache(maxsize=8)  # the members of a run have one axis
def _dates(values: bytes, units: str, calendar: str) -> np.ndarray:
    return cftime.num2date(np.frombuffer(values), units, calendar)


def texts(variable: netCDF4.Variable) -> list[str]:
    values = variable[:]
    return [str(text) for text in (netCDF4.chartostring(values) if values.dtype == "S1" else values)]


class Axes:
    """A variable's latitude and longitude axes, and how to put its maps in standard order.

    `keep` picks the rows that will be read, from the file's latitudes.
    """

    def __init__(
        self,
        file: netCDF4.Dataset,
        variable: netCDF4.Variable,
        path: Path,
        keep: Callable[[np.ndarray], slice] | None = None,
    ) -> None:
        lat, lon = (find_axis(file, variable, *names) for names in (("lat", "latitude"), ("lon", "longitude")))
        if lat is None or lon is None:
            fault = "is on an unstructured or curvilinear grid, with no latitude and longitude axes"
            raise InputError(path, fault, "Interpolate it to a latitude-longitude grid")
        if not 0 < lat.size * lon.size <= MOST_CELLS:
            raise InputError(path, f"has {lat.size:,} by {lon.size:,} cells", f"The limit is {MOST_CELLS:,}")
        self.names = lat.name, lon.name
        self.transposed = variable.dimensions.index(lon.name) < variable.dimensions.index(lat.name)
        latitudes, longitudes = floats(lat[:]).astype(float), floats(lon[:]).astype(float)
        self.kept_rows = keep(latitudes) if keep else slice(None)
        latitudes = latitudes[self.kept_rows]
        rows, columns = standard_order(latitudes, longitudes)
        self.grid = Grid(latitudes[rows], wrap(longitudes)[columns])
        orders = (-2, rows, latitudes.size), (-1, columns, longitudes.size)
        self._shuffles = [(axis, order) for axis, order, size in orders if not np.array_equal(order, range(size))]
        if not (np.all(np.diff(self.grid.lat) > 0) and np.all(abs(latitudes) < 90.1) and np.isfinite(longitudes).all()):
            raise InputError(path, "has damaged latitudes or longitudes", "Copy or download it again")

    def ordered(self, maps: np.ndarray) -> np.ndarray:
        """From the file's order on the last two axes to that of `grid`."""
        maps = maps.swapaxes(-1, -2) if self.transposed else maps
        for axis, order in self._shuffles:
            maps = maps.take(order, axis)
        return maps


def find_axis(file: netCDF4.Dataset, variable: netCDF4.Variable, *names: str) -> netCDF4.Variable | None:
    """The coordinate of `variable` that has one of `names` as its own name or its standard name."""
    for dimension in variable.dimensions:
        axis = file.variables.get(dimension)
        if axis is not None and {dimension.lower(), getattr(axis, "standard_name", "")} & set(names):
            return axis
    return None
