"""Place a NetCDF variable on the northern polar stereographic grid, or refuse it with the cause."""

import re
from dataclasses import dataclass
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.core.grids import polar
from ice.core.units import conversion
from ice.sources.concentration import maps
from ice.sources.io.netcdf import MOST_CELLS, floats

_AXES = {"y": ("y", "ygrid", "yc"), "x": ("x", "xgrid", "xc")}
_SOUTHERN_NAME = re.compile(r"_S25km|_pss25_|_sh_|_S_\d{6}", re.IGNORECASE)
_SAME_METRES = 500.0
_KEEP_THE_GRID = "Use the files on their own polar grid; a rectangle cut out of it will do"


@dataclass(frozen=True, eq=False)
class Placement:
    """A grid's cell centres in metres, and how to turn a map of the file to match them."""

    x: np.ndarray
    y: np.ndarray
    dimensions: tuple[str, ...]  # the file's names for y and x
    transposed: bool = False
    rows: int = 1  # -1 reverses them
    columns: int = 1

    def upright(self, values: np.ndarray) -> np.ndarray:
        return (values.T if self.transposed else values)[:: self.rows, :: self.columns]


def on_any_spacing(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> Placement:
    """Take evenly spaced `x` and `y` as they are."""
    check_northern(file, variable, path)
    _check_projection(file, variable, path)
    y, x = (_coordinate(file, variable, axis) for axis in "yx")
    if y is None or x is None:
        raise InputError(path, f"has no x and y for {variable.name}", f"Give it those of {polar.CRS}, in metres")
    if not 0 < y.size * x.size <= MOST_CELLS:
        raise InputError(path, f"has {y.size * x.size:,} cells", f"The limit is {MOST_CELLS:,}")
    (y_name,), (x_name,) = y.dimensions, x.dimensions
    transposed = variable.dimensions.index(x_name) < variable.dimensions.index(y_name)
    return Placement(_metres(x, path), _metres(y, path), (y_name, x_name), transposed)


def on_nsidc_grid(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> Placement:
    """Find the whole 25 km grid, or a rectangle cut out of it, and turn it so that its top row is first."""
    if any(_coordinate(file, variable, axis) is None for axis in "yx"):
        check_northern(file, variable, path)
        maps.check_shape(variable.shape[-2:], path)
        return Placement(polar.X, polar.Y, variable.dimensions[-2:])
    found = on_any_spacing(file, variable, path)
    rows = 1 if found.y[0] > found.y[-1] else -1
    columns = 1 if found.x[0] < found.x[-1] else -1
    x, y = _part_of(polar.X, found.x[::columns], path), _part_of(polar.Y, found.y[::rows], path)
    return Placement(x, y, found.dimensions, found.transposed, rows, columns)


def check_northern(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> None:
    """Refuse latitudes and longitudes as axes, and the Antarctic, whose x and y would pass for part of the Arctic."""
    if {"lat", "latitude"} & {name.lower() for name in variable.dimensions}:
        fault = "was interpolated to a latitude-longitude grid, which mixes land into the ice along coasts"
        raise InputError(path, fault, _KEEP_THE_GRID)
    mapping = _mapping(file, variable)
    described = " ".join(str(value) for value in mapping.values())
    if (
        any(float(mapping.get(name, 0)) < 0 for name in ("latitude_of_projection_origin", "standard_parallel"))
        or re.search(r"lat_0=-90|EPSG\W+(3412|3976|3031|6932)\b", described)
        or _SOUTHERN_NAME.search(path.name)
        or variable.shape[-2:] == maps.ANTARCTIC_SHAPE
        or _first_latitude(file) < 0
    ):
        raise maps.antarctic(path)


def _check_projection(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> None:
    mapping = _mapping(file, variable)
    kind = mapping.get("grid_mapping_name", "polar_stereographic")
    meridian = float(mapping.get("straight_vertical_longitude_from_pole", -45))
    if kind != "polar_stereographic" or meridian % 180 != 135:  # some of NSIDC's files name the opposite meridian
        raise InputError(path, f"is in another projection than {polar.CRS}", "Interpolate it to NSIDC's grid")


def _mapping(file: netCDF4.Dataset, variable: netCDF4.Variable) -> dict:
    """The attributes of the variable that describes the projection."""
    names = getattr(variable, "grid_mapping", ""), "crs", "projection", "spatial_ref"
    found = next((file.variables[name] for name in names if name in file.variables), None)
    return {} if found is None else {name: found.getncattr(name) for name in found.ncattrs()}


def _first_latitude(file: netCDF4.Dataset) -> float:
    found = (file.variables[name] for name in ("lat", "latitude") if name in file.variables)
    return next((float(floats(one[0, :1])[0]) for one in found if one.ndim == 2), np.nan)


def _coordinate(file: netCDF4.Dataset, variable: netCDF4.Variable, axis: str) -> netCDF4.Variable | None:
    found = (file.variables[name] for name in _AXES[axis] if name in file.variables)
    return next((one for one in found if one.ndim == 1 and one.dimensions[0] in variable.dimensions), None)


def _metres(axis: netCDF4.Variable, path: Path) -> np.ndarray:
    factor, _ = conversion(getattr(axis, "units", "m"), "m", f"{path}: {axis.name}")
    metres = floats(axis[:]).astype(float) * factor
    steps = np.diff(metres)
    if steps.size == 0 or not (abs(steps - steps[0]) <= 1e-3 * abs(steps[0])).all() or abs(steps[0]) < 100:
        raise InputError(path, f"has no evenly spaced {axis.name} in metres", _KEEP_THE_GRID)
    return metres


def _part_of(whole: np.ndarray, found: np.ndarray, path: Path) -> np.ndarray:
    first = int(abs(whole - found[0]).argmin())
    part = whole if found.size == whole.size else whole[first : first + found.size]
    tolerance = polar.SPACING if part is whole else _SAME_METRES  # some files give the corners of the cells
    if part.shape != found.shape or abs(part - found).max() > tolerance:
        raise InputError(path, "is not on NSIDC's northern 25 km grid", _KEEP_THE_GRID)
    return part
