"""The horizontal grid of a regional model: its axes, its cells' areas and their places on the globe."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import netCDF4
import numpy as np
import pyproj

from ice.core.errors import InputError
from ice.sources.io.netcdf import MOST_CELLS, floats

EARTH_RADIUS = 6_371_000.0  # m
PROJECTION = "EPSG:3413"  # of MAR's and RACMO's 1 km products
_GREENLAND_X, _GREENLAND_Y = (-1.0e6, 1.2e6), (-3.7e6, -0.4e6)  # m, in that projection
_WIDEST_CELL = 100.0  # km. A larger spacing is in metres, even if it says km, as RACMO's does


def variable_named(file: netCDF4.Dataset, *names: str) -> netCDF4.Variable | None:
    """The first of these variables that the file has, in any letter case."""
    in_lower_case = {name.lower(): variable for name, variable in file.variables.items()}
    found = (file.variables.get(name, in_lower_case.get(name.lower())) for name in names)
    return next((variable for variable in found if variable is not None), None)


@dataclass(frozen=True, eq=False)
class Plane:
    """The last two dimensions of a variable, in the file's order."""

    path: Path
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    axes: tuple[np.ndarray | None, ...]
    is_in_degrees: bool

    @classmethod
    def of(cls, file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> Self:
        dimensions, shape = variable.dimensions[-2:], variable.shape[-2:]
        if len(shape) < 2 or not 0 < shape[0] * shape[1] <= MOST_CELLS:
            fault = f"has {variable.name} in the shape {variable.shape}"
            raise InputError(path, fault, f"Give it maps of up to {MOST_CELLS:,} cells")
        coordinates = [file.variables.get(name) for name in dimensions]
        axes = tuple(None if axis is None else floats(axis[:]).astype(float) for axis in coordinates)
        says_degrees = all(str(getattr(axis, "units", "")).lower().startswith("deg") for axis in coordinates)
        return cls(
            path,
            dimensions,
            shape,
            axes,
            says_degrees and all(abs(axis).max() <= 360 for axis in axes if axis is not None),
        )

    def matches(self, other: "Plane") -> bool:
        pairs = zip(self.axes, other.axes, strict=True)
        return self.shape == other.shape and all(a is None or b is None or np.allclose(a, b) for a, b in pairs)

    def map_from(self, file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> np.ndarray:
        """Read a map of another file in this grid's order, though its axes be swapped or run the other way."""
        other = Plane.of(file, variable, path)
        values, axes = floats(variable[(0,) * (variable.ndim - 2) + (slice(None),) * 2]), other.axes
        if other.dimensions == self.dimensions[::-1] or self.shape != other.shape == self.shape[::-1]:
            values, axes = values.T, axes[::-1]
        if values.shape != self.shape:
            fault = f"has {variable.name} on {other.shape} cells, and {self.path} has {self.shape}"
            raise InputError(path, fault, "Put both on one grid")
        for place, (own, theirs) in enumerate(zip(self.axes, axes, strict=True)):
            if own is not None and theirs is not None and (own[-1] - own[0]) * (theirs[-1] - theirs[0]) < 0:
                values = np.flip(values, place)
        return values

    def cell_areas(self) -> np.ndarray:
        """Each cell's area in m², from the spacing of the axes. That of EPSG:3413 is corrected for its distortion."""
        y, x = self._y_and_x()
        height, width = (abs(np.median(np.diff(axis))) for axis in (y, x))
        if self.is_in_degrees:  # on a sphere, whose pole may be rotated
            areas = EARTH_RADIUS**2 * np.deg2rad(height) * np.deg2rad(width) * np.cos(np.deg2rad(y))[:, None]
            return self._in_order(np.broadcast_to(areas, (y.size, x.size)))
        if (position := self.lon_and_lat()) is None:
            return np.full(self.shape, height * width)
        return height * width / pyproj.Proj(PROJECTION).get_factors(*position).areal_scale

    def lon_and_lat(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Each cell's place, if the axes are those of EPSG:3413 over Greenland."""
        y, x = self._y_and_x()
        is_greenland = all(
            low <= axis.min() and axis.max() <= high for axis, (low, high) in ((x, _GREENLAND_X), (y, _GREENLAND_Y))
        )
        if self.is_in_degrees or not is_greenland:
            return None
        eastings, northings = np.meshgrid(x, y)
        lon, lat = pyproj.Proj(PROJECTION)(eastings, northings, inverse=True)
        return self._in_order(lon), self._in_order(lat)

    @property
    def _has_x_first(self) -> bool:
        return self.dimensions[0].lower().startswith(("x", "lon", "rlon"))

    def _in_order(self, values: np.ndarray) -> np.ndarray:
        return values.T if self._has_x_first else values

    def _y_and_x(self) -> tuple[np.ndarray, np.ndarray]:
        """The axes in metres or in degrees."""
        y, x = self.axes[::-1] if self._has_x_first else self.axes
        if y is None or x is None or min(self.shape) < 2:
            fault = "has no cell areas or positions, nor axes from which they follow"
            raise InputError(self.path, fault, "Add AREA in km2, and LON and LAT, to it or to the mask")
        is_in_km = not self.is_in_degrees and abs(x[1] - x[0]) < _WIDEST_CELL
        return (1000 * y, 1000 * x) if is_in_km else (y, x)
