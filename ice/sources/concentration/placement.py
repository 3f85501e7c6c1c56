"""Place a NetCDF variable on a polar stereographic grid, or refuse it with the cause."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import netCDF4
import numpy as np
from scipy import ndimage

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, SOUTH, SPACING, Hemisphere
from ice.core.units import conversion
from ice.sources.hemispheres import grid_mapping, hemisphere_of_shape, projection_texts, stated_hemisphere
from ice.sources.io.netcdf import MOST_CELLS, floats

WIDEST_POLE_HOLE = 650_000  # metres from the pole; SMMR's reaches 611 km
_AXES = {"y": ("y", "ygrid", "yc"), "x": ("x", "xgrid", "xc")}
_MERIDIANS = {NORTH: -45, SOUTH: 0}  # that run straight up or down the grid
_TRUE_SCALE = 70  # degrees of latitude
_OTHER_PROJECTION = re.compile(r"(^|epsg\W*)(3031|3995|693[12]|340[89])\b|proj=laea", re.IGNORECASE)
_SAME_METRES = 500.0
_KEEP_THE_GRID = "Use the files on their own polar grid; a rectangle cut out of it will do"


@dataclass(frozen=True, eq=False)
class Placement:
    """A grid's cell centres in metres, and how to turn a map of the file to match them."""

    hemisphere: Hemisphere
    x: np.ndarray
    y: np.ndarray
    dimensions: tuple[str, ...] = ("y", "x")  # the file's names for them
    transposed: bool = False
    rows: int = 1  # -1 reverses them
    columns: int = 1
    is_assumed: bool = False  # nothing in the file tells its hemisphere

    @classmethod
    def whole(cls, hemisphere: Hemisphere) -> Self:
        """Place a map that is a hemisphere's whole 25 km grid, top row first."""
        return cls(hemisphere, hemisphere.x, hemisphere.y)

    def upright(self, values: np.ndarray) -> np.ndarray:
        return (values.T if self.transposed else values)[:: self.rows, :: self.columns]

    @property
    def near_pole(self) -> np.ndarray:
        """Mark the cells around the pole. In the Arctic they are all sea, and in the Antarctic all land."""
        return np.hypot(self.x, self.y[:, None]) < WIDEST_POLE_HOLE

    def pole_hole_in(self, unseen: np.ndarray) -> np.ndarray:
        """Pick out the patch of unseen cells that holds the North Pole. The Antarctic has no pole hole."""
        if self.hemisphere == SOUTH:
            return np.zeros_like(unseen)
        patches, _ = ndimage.label(unseen & self.near_pole)
        return (patches > 0) & (patches == patches[abs(self.y).argmin(), abs(self.x).argmin()])


def by_shape(shape: tuple[int, ...], path: Path) -> Placement:
    """Place a map without coordinates, which must be the whole 25 km grid of a hemisphere."""
    if not (hemisphere := hemisphere_of_shape(shape)):
        fault = f"has {' by '.join(map(str, shape))} cells, not 448 by 304 or 332 by 316, and no x and y to place them"
        raise InputError(path, fault, "Use the 25 km files, or a NetCDF cut-out that keeps its coordinates")
    return Placement.whole(hemisphere)


def on_any_spacing(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> Placement:
    """Take evenly spaced `x` and `y` as they are. They are the Arctic's, unless something shows the Antarctic."""
    check_not_in_degrees(variable, path)
    y_axis, x_axis = (_coordinate(file, variable, axis) for axis in "yx")
    if y_axis is None or x_axis is None:
        remedy = f"Give it those of {NORTH.crs} or {SOUTH.crs}, in metres"
        raise InputError(path, f"has no x and y for {variable.name}", remedy)
    if not 0 < y_axis.size * x_axis.size <= MOST_CELLS:
        raise InputError(path, f"has {y_axis.size * x_axis.size:,} cells", f"The limit is {MOST_CELLS:,}")
    (y_name,), (x_name,) = y_axis.dimensions, x_axis.dimensions
    transposed = variable.dimensions.index(x_name) < variable.dimensions.index(y_name)
    x, y = _metres(x_axis, path), _metres(y_axis, path)
    stated = stated_hemisphere(file, variable, path) or (SOUTH if _spans(SOUTH.x, x) and _spans(SOUTH.y, y) else None)
    _check_projection(file, variable, stated or NORTH, path)
    return Placement(stated or NORTH, x, y, (y_name, x_name), transposed, is_assumed=stated is None)


def on_nsidc_grid(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> Placement:
    """Find the whole 25 km grid, or a rectangle cut out of it, and turn it so that its top row is first."""
    if any(_coordinate(file, variable, axis) is None for axis in "yx"):
        check_not_in_degrees(variable, path)
        whole = by_shape(variable.shape[-2:], path)
        if (stated := stated_hemisphere(file, variable, path)) != whole.hemisphere:
            raise _off_the_grid(stated or NORTH, path)
        return replace(whole, dimensions=variable.dimensions[-2:])
    found = on_any_spacing(file, variable, path)
    rows = 1 if found.y[0] > found.y[-1] else -1
    columns = 1 if found.x[0] < found.x[-1] else -1
    x, y = _part_of(found.hemisphere.x, found.x[::columns]), _part_of(found.hemisphere.y, found.y[::rows])
    if x is None or y is None:
        raise _off_the_grid(found.hemisphere, path)
    return replace(found, x=x, y=y, rows=rows, columns=columns)


def check_not_in_degrees(variable: netCDF4.Variable, path: Path) -> None:
    """Refuse latitudes and longitudes as axes."""
    if {"lat", "latitude"} & {name.lower() for name in variable.dimensions}:
        fault = "was interpolated to a latitude-longitude grid, which mixes land into the ice along coasts"
        raise InputError(path, fault, _KEEP_THE_GRID)


def _check_projection(file: netCDF4.Dataset, variable: netCDF4.Variable, hemisphere: Hemisphere, path: Path) -> None:
    mapping, usual = grid_mapping(file, variable), _MERIDIANS[hemisphere]
    meridian = float(mapping.get("straight_vertical_longitude_from_pole", usual))
    if (
        mapping.get("grid_mapping_name", "polar_stereographic") != "polar_stereographic"
        or (meridian - usual) % 180  # some of NSIDC's files name the opposite meridian
        or abs(float(np.ravel(mapping.get("standard_parallel", _TRUE_SCALE))[0])) != _TRUE_SCALE
        or any(map(_OTHER_PROJECTION.search, projection_texts(file, variable)))
    ):
        raise InputError(path, f"is in another projection than {hemisphere.crs}", "Interpolate it to NSIDC's grid")


def _spans(whole: np.ndarray, found: np.ndarray) -> bool:
    """Whether an axis, at its own spacing, starts and ends within a cell of where the whole grid's does."""
    cell = max(abs(found[1] - found[0]), SPACING)
    return bool(abs(found.min() - whole.min()) < cell and abs(found.max() - whole.max()) < cell)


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


def _part_of(whole: np.ndarray, found: np.ndarray) -> np.ndarray | None:
    first = int(abs(whole - found[0]).argmin())
    part = whole if found.size == whole.size else whole[first : first + found.size]
    tolerance = SPACING if part is whole else _SAME_METRES  # some files give the corners of the cells
    return part if part.shape == found.shape and abs(part - found).max() <= tolerance else None


def _off_the_grid(hemisphere: Hemisphere, path: Path) -> InputError:
    fault = f"is not on NSIDC's {hemisphere.adjective} 25 km grid, {hemisphere.crs}"
    return InputError(path, fault, f"{_KEEP_THE_GRID}, if it keeps its x, y and grid mapping")
