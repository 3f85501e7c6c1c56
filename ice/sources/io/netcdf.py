"""Small reads through netCDF4, which opens a file several times faster than xarray."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import netCDF4
import numpy as np

from ice.core.errors import InputError, reading
from ice.core.grids.regrid import standard_order, wrap
from ice.core.grids.space import Grid
from ice.core.runtime import allocator
from ice.sources.io import truncation

_LIBRARY_LOCK = threading.RLock()  # the NetCDF library crashes if two threads use it at once
os.register_at_fork(  # or a fork could inherit the lock of a thread that it does not have
    before=_LIBRARY_LOCK.acquire, after_in_parent=_LIBRARY_LOCK.release, after_in_child=_LIBRARY_LOCK.release
)
MOST_STEPS = 1_000_000  # hourly since 1940 is 760,000
MOST_CELLS = 30_000_000  # in one map; a 0.1° grid has 6.5 million


@contextmanager
def opened(path: Path) -> Iterator[netCDF4.Dataset]:
    """Open a NetCDF file, or the folder of a Zarr store. One that is truncated or unreadable is refused by name."""
    if path.is_dir():
        from ice.sources.io.zarr_store import ZarrStore  # xarray is slow to import

        with reading(path, "a Zarr store"):
            yield cast("netCDF4.Dataset", ZarrStore(path))
        return
    allocator.keep_some()  # the library takes 4 MB to look at each file
    with _LIBRARY_LOCK, reading(path, "NetCDF"):
        try:
            file = netCDF4.Dataset(path)
        except OSError:
            truncation.check_hdf5(path)
            raise
        with file:
            if file.disk_format == "NETCDF3":
                truncation.check_classic(path)
            yield file


def floats(values: Any) -> np.ndarray:
    """What netCDF4 read, with NaN where it is masked."""
    return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32), copy=False), np.nan)


def attribute(file: netCDF4.Dataset, *names: str) -> str:
    """The first of these global attributes that the file has, as text."""
    return next((str(file.getncattr(name)) for name in names if name in file.ncattrs()), "")


def texts(variable: netCDF4.Variable) -> list[str]:
    """The labels in a variable, whether it holds strings, characters or numbers."""
    values = np.asarray(variable[...])
    labels = netCDF4.chartostring(values) if values.dtype == "S1" else values
    return np.atleast_1d(labels).astype(object if labels.dtype.kind == "T" else str).tolist()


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
        self._rows, self._columns = _stretches(rows), _stretches(columns)
        if not (np.all(np.diff(self.grid.lat) > 0) and np.all(abs(latitudes) < 90.1) and np.isfinite(longitudes).all()):
            raise InputError(path, "has damaged latitudes or longitudes", "Copy or download it again")

    def ordered(self, maps: np.ndarray) -> np.ndarray:
        """From the file's order on the last two axes to that of `grid`."""
        maps = maps.swapaxes(-1, -2) if self.transposed else maps
        if len(self._rows) == len(self._columns) == 1:
            return maps[..., self._rows[0], self._columns[0]]
        return np.block([[maps[..., rows, columns] for columns in self._columns] for rows in self._rows])


def _stretches(order: np.ndarray) -> list[slice]:
    """Indices as slices, which are much quicker to apply. A flipped axis is one, and a rotated axis two."""
    pieces = np.split(order, np.flatnonzero(abs(np.diff(order)) != 1) + 1)
    ends = [(int(piece[0]), int(piece[-1])) for piece in pieces]
    return [
        slice(first, last + 1) if first <= last else slice(first, last - 1 if last else None, -1)
        for first, last in ends
    ]


def find_axis(file: netCDF4.Dataset, variable: netCDF4.Variable, *names: str) -> netCDF4.Variable | None:
    """The coordinate of `variable` that has one of `names`: as its own name, its standard name or by its units."""
    axes = [file.variables[dimension] for dimension in variable.dimensions if dimension in file.variables]
    named = (axis for axis in axes if {axis.name.lower(), getattr(axis, "standard_name", "")} & set(names))
    by_units = (axis for axis in axes if _name_by_units(str(getattr(axis, "units", ""))) in names)
    return next(itertools.chain(named, by_units), None)


def _name_by_units(units: str) -> str | None:
    return "time" if " since " in units else {"degrees_north": "latitude", "degrees_east": "longitude"}.get(units)
