"""Find the monthly variables of a user's NetCDF file, and read their series or their maps."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import pandas as pd
import pyproj
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import hemisphere_of
from ice.core.grids.regrid import mean_of_known
from ice.core.units import conversion
from ice.sources.io import overlap
from ice.sources.io.netcdf import MOST_CELLS, attribute, floats, opened
from ice.sources.io.time_axis import Period, read_time_axis
from ice.sources.predictors.grids import SourceGrid

log = logging.getLogger(__name__)

LEAST_FILL_VALUE = 1e19  # files often hold 1e20 or 9.97e36 without declaring it
_POINTERS = ("bounds", "climatology", "coordinates", "grid_mapping")  # attributes that name a file's helper variables
_NAMES = {
    "latitude": {"lat", "latitude", "nav_lat", "tlat", "lat_scaler", "degrees_north", "degree_north"},
    "longitude": {"lon", "longitude", "nav_lon", "tlon", "tlong", "lon_scaler", "degrees_east", "degree_east"},
}


@dataclass(frozen=True, eq=False)
class Variable:
    """A variable of one file, over time alone or over time and the two dimensions of its `grid`."""

    path: Path
    name: str
    long_name: str
    units: str
    dimensions: tuple[str, ...]  # time, and then the grid's rows and columns
    grid: SourceGrid | None
    steps: list[tuple[int, int]]  # each whole month, and its index in the file
    generated: bool

    def read(self, indices: list[int]) -> np.ndarray:
        """Read these steps, which ascend, with `dimensions` as the axes and NaN for a missing value."""
        with opened(self.path) as file:
            variable = file.variables[self.name]
            stored = [name for name in variable.dimensions if name in self.dimensions]
            is_run = indices[-1] - indices[0] == len(indices) - 1
            chosen: dict[str, slice | list[int]] = dict.fromkeys(stored, slice(None))
            chosen[self.dimensions[0]] = slice(indices[0], indices[-1] + 1) if is_run else indices
            values = floats(variable[tuple(chosen.get(name, 0) for name in variable.dimensions)])
        values = np.where(abs(values) < LEAST_FILL_VALUE, values, np.nan)
        return values.transpose([stored.index(name) for name in self.dimensions])

    def read_series(self) -> pd.Series:
        own_months, indices = zip(*self.steps, strict=True)
        return pd.Series(self.read(list(indices)), own_months, float).dropna()


class Step(NamedTuple):
    """Where one month's map is."""

    variable: Variable
    position: int


def scan(path: Path) -> list[Variable]:
    """Describe each variable that runs over time, without reading its values. Any other is named in the log."""
    with opened(path) as file:
        time = _time_coordinate(file, path)
        steps = _whole_months(file, time, path)
        helpers = _helpers(file) | {time.name}
        data = [variable for name, variable in file.variables.items() if name not in helpers]
        monthly = [one for one in data if time.dimensions[0] in one.dimensions and np.dtype(one.dtype).kind in "fiu"]
        if not monthly:
            raise InputError(path, "has no numbers over time", "Give a monthly series or monthly fields")
        if others := [variable.name for variable in data if variable not in monthly]:
            log.warning("%s: not used, as they are not numbers over time: %s", path, ", ".join(others))
        generated = attribute(file, "generated") == "1"
        found = []
        for variable in monthly:
            across, grid = _grid(file, variable, time.dimensions[0], path)
            about = str(getattr(variable, "long_name", variable.name)), str(getattr(variable, "units", ""))
            found.append(Variable(path, variable.name, *about, (time.dimensions[0], *across), grid, steps, generated))
        return found


def read_maps(steps: dict[int, list[Step]], grid: xr.Dataset) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each month and its map on the cube's grid, NaN where the field does not reach. Blank months are skipped."""
    positions = defaultdict(list)
    for step in (step for own in steps.values() for step in own):
        positions[step.variable].append(step.position)
    maps, hemisphere = {}, hemisphere_of(grid)
    for variable, own in positions.items():
        assert variable.grid is not None
        weights = variable.grid.weights(hemisphere, grid.x.to_numpy(), grid.y.to_numpy())
        if not weights.nnz:
            fault = (
                f"has {variable.name} on a grid that does not reach the {hemisphere.region} grid of data.concentration"
            )
            raise InputError(variable.path, fault, "Give its area mean as a series")
        is_beyond = np.diff(weights.indptr) == 0
        for position, values in zip(sorted(own), variable.read(sorted(own)), strict=True):
            moved = np.where(is_beyond, np.nan, mean_of_known(weights, values.ravel()))
            maps[Step(variable, position)] = moved.reshape(grid.lat.shape)
    for month, rivals in steps.items():
        what = f"{rivals[0].variable.name} in {months.label(month)}"
        values = maps[overlap.choose(rivals, what, maps.__getitem__, lambda step: step.variable.path)]
        if not np.isnan(values).all():
            yield month, values


def _time_coordinate(file: netCDF4.Dataset, path: Path) -> netCDF4.Variable:
    axes = [one for one in file.variables.values() if one.ndim == 1]
    dated = [one for one in axes if " since " in str(getattr(one, "units", "")) or one.name in ("time", "date")]
    coordinates = [one for one in dated if one.dimensions == (one.name,)] or dated
    if len(coordinates) != 1:
        fault = f"has the time axes {', '.join(one.name for one in coordinates)}" if coordinates else "has no time axis"
        raise InputError(path, fault, "Give it one, with units such as 'days since 1850-01-01'")
    return coordinates[0]


def _whole_months(file: netCDF4.Dataset, time: netCDF4.Variable, path: Path) -> list[tuple[int, int]]:
    axis = read_time_axis(file, time, path, assumed=Period.MONTH if time.size == 1 else None)
    is_whole = axis.month_counts == 1
    if not is_whole.any():
        raise InputError(path, f"has {axis.period.value} steps", "Give monthly means, as `cdo monmean` makes them")
    if not is_whole.all():
        parts = months.listing(axis.months[~is_whole].tolist())
        log.warning("%s: not used, as they are not means of one whole month: %s", path, parts)
    return list(zip(axis.months[is_whole].tolist(), np.flatnonzero(is_whole).tolist(), strict=True))


def _helpers(file: netCDF4.Dataset) -> set[str]:
    """Name the variables that describe the others: coordinates, their bounds and grid mappings."""
    variables = file.variables.values()
    named = {name for one in variables for key in _POINTERS for name in str(getattr(one, key, "")).split()}
    bounds = {name for name in file.variables if name.endswith(("_bnds", "_bounds"))}
    positions = {one.name for one in variables if _is(one, "latitude") or _is(one, "longitude")}
    return {*named, *bounds, *positions, *file.dimensions}


def _is(variable: netCDF4.Variable, coordinate: str) -> bool:
    labels = variable.name, getattr(variable, "standard_name", ""), getattr(variable, "units", "")
    return not _NAMES[coordinate].isdisjoint(str(label).lower() for label in labels)


def _grid(
    file: netCDF4.Dataset, variable: netCDF4.Variable, time: str, path: Path
) -> tuple[tuple[str, ...], SourceGrid | None]:
    """Return the dimensions of a variable's rows and columns, and its grid. A series has neither."""
    across = {
        name: size for name, size in zip(variable.dimensions, variable.shape, strict=True) if name != time and size > 1
    }
    if not across:
        return (), None
    if len(across) != 2:
        fault = f"has {variable.name} over {', '.join(across)} besides time, so it is neither a series nor a map"
        raise InputError(path, fault, "Give each level, member or region as a variable of its own")
    if np.prod(list(across.values())) > MOST_CELLS:
        raise InputError(path, f"has {variable.name} on more than {MOST_CELLS:,} cells", "Use a coarser grid")
    dimensions, lat, lon = _centres(file, variable, tuple(across), path)
    if not np.nanmax(abs(lat)) < 90.1 or (lat.ndim == 1 and not np.isfinite([*lat, *lon]).all()):
        raise InputError(path, "has damaged latitudes or longitudes", "Give them in degrees")
    return dimensions, SourceGrid.at(lat, lon)


def _centres(
    file: netCDF4.Dataset, variable: netCDF4.Variable, across: tuple[str, ...], path: Path
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """Find the cells' latitudes and longitudes: as axes, as arrays, or from a projection's axes."""
    named = str(getattr(variable, "coordinates", "")).split()
    candidates = [one for one in file.variables.values() if one.ndim and set(one.dimensions) <= set(across)]
    candidates.sort(key=lambda one: one.name not in named)  # a staggered grid has several pairs
    lat, lon = (next((one for one in candidates if _is(one, coordinate)), None) for coordinate in _NAMES)
    if lat is not None and lon is not None:
        degrees = floats(lat[:]).astype(float), floats(lon[:]).astype(float)
        if lat.ndim == 2 and lat.dimensions == lon.dimensions:
            return lat.dimensions, *degrees
        if lat.ndim == lon.ndim == 1 and lat.dimensions != lon.dimensions:
            return (*lat.dimensions, *lon.dimensions), *degrees
    mapping = file.variables.get(str(getattr(variable, "grid_mapping", "")))
    if mapping is None or not set(across) <= set(file.variables):
        fault = f"has no latitudes and longitudes for {variable.name}"
        raise InputError(path, fault, "Add them as coordinates, or add its projection as a CF grid_mapping")
    rows, columns = (file.variables[name] for name in across)
    return _unprojected(mapping, rows, columns, path)


def _unprojected(
    mapping: netCDF4.Variable, y: netCDF4.Variable, x: netCDF4.Variable, path: Path
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    if y.name.lower().startswith("x") or "_x_" in getattr(y, "standard_name", ""):
        x, y = y, x
    crs = pyproj.CRS.from_cf({key: mapping.getncattr(key) for key in mapping.ncattrs()})
    metres = [floats(axis[:]) * conversion(getattr(axis, "units", ""), "m", path)[0] for axis in (x, y)]
    eastings, northings = np.meshgrid(*metres)
    lon, lat = pyproj.Proj(crs)(eastings, northings, inverse=True)
    return (y.name, x.name), np.where(np.isfinite(lat), lat, np.nan), lon
