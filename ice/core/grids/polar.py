"""NSIDC's two polar stereographic grids, and the hemispheres that they cover."""

import functools
from dataclasses import dataclass

import numpy as np
import pyproj
import xarray as xr

SPACING = 25_000.0  # metres
POLAR_LATITUDE = 60.0  # area means of the weather are taken poleward of it


@dataclass(frozen=True)
class Hemisphere:
    """One pole's grid, its seasons and the words for it."""

    name: str  # as the settings and NSIDC's addresses have it
    region: str
    sign: int  # of its latitudes
    crs: str
    shape: tuple[int, int]  # rows and columns of the 25 km grid
    corner: tuple[float, float]  # x and y of the top left cell's centre, in metres
    minimum_month: int  # the calendar month with the least ice, from 1 to 12
    maximum_month: int

    @property
    def adjective(self) -> str:
        """`northern` or `southern`."""
        return f"{self.name}ern"

    @property
    def letter(self) -> str:
        """`N` or `S`, as in a latitude or in the name of a file of the Sea Ice Index."""
        return self.name[0].upper()

    @property
    def whole(self) -> str:
        """The name of the region that holds all of its ice: `pan-Arctic` or `pan-Antarctic`."""
        return f"pan-{self.region}"

    @functools.cached_property
    def x(self) -> np.ndarray:
        """The centres of the 25 km grid's columns, in metres."""
        return self.corner[0] + SPACING * np.arange(self.shape[1])

    @functools.cached_property
    def y(self) -> np.ndarray:
        """The centres of its rows, the top row first."""
        return self.corner[1] - SPACING * np.arange(self.shape[0])

    def is_polar(self, lat: np.ndarray) -> np.ndarray:
        """Mark the latitudes that are at or poleward of 60° in this hemisphere."""
        return self.sign * lat >= POLAR_LATITUDE

    def grid(self, x: np.ndarray | None = None, y: np.ndarray | None = None) -> xr.Dataset:
        """Give latitude, longitude and true `cell_area(y, x)` in km² for evenly spaced cell centres in metres.

        Without `x` and `y` it is the whole 25 km grid.
        """
        x, y = self.x if x is None else x, self.y if y is None else y
        lon, lat, scale = _unprojected(self.crs, tuple(x), tuple(y)).copy()
        area = abs((x[1] - x[0]) * (y[1] - y[0])) / 1e6 / scale
        mapping = {**pyproj.Proj(self.crs).crs.to_cf(), "latitude_of_projection_origin": 90.0 * self.sign}
        return xr.Dataset(
            {"cell_area": (("y", "x"), area, {"standard_name": "cell_area", "units": "km2"})},
            coords={
                "x": ("x", x, {"standard_name": "projection_x_coordinate", "units": "m", "axis": "X"}),
                "y": ("y", y, {"standard_name": "projection_y_coordinate", "units": "m", "axis": "Y"}),
                "lat": (("y", "x"), lat, {"standard_name": "latitude", "units": "degrees_north"}),
                "lon": (("y", "x"), lon, {"standard_name": "longitude", "units": "degrees_east"}),
                "crs": ((), np.int32(0), mapping),
            },
        )


NORTH = Hemisphere("north", "Arctic", 1, "EPSG:3411", (448, 304), (-3_837_500.0, 5_837_500.0), 9, 3)
SOUTH = Hemisphere("south", "Antarctic", -1, "EPSG:3412", (332, 316), (-3_937_500.0, 4_337_500.0), 2, 9)
HEMISPHERES = {one.name: one for one in (NORTH, SOUTH)}
BY_LETTER = {one.letter: one for one in (NORTH, SOUTH)}


def hemisphere_of(dataset: xr.Dataset | xr.DataArray) -> Hemisphere:
    """Read the hemisphere from the `crs` of a cube, a fitted model, a forecast or one of their maps."""
    return SOUTH if dataset["crs"].attrs["latitude_of_projection_origin"] < 0 else NORTH


@functools.lru_cache(maxsize=2)
def _unprojected(crs: str, x: tuple[float, ...], y: tuple[float, ...]) -> np.ndarray:
    """Longitude, latitude and the projection's scale of area."""
    projection = pyproj.Proj(crs)
    lon, lat = projection(*np.meshgrid(x, y), inverse=True)
    return np.array([lon, lat, projection.get_factors(lon, lat).areal_scale])
