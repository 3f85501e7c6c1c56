"""The NSIDC north polar stereographic grid."""

import functools

import numpy as np
import pyproj
import xarray as xr

CRS = "EPSG:3411"
SPACING = 25_000.0  # metres
X = -3_837_500.0 + SPACING * np.arange(304)
Y = 5_837_500.0 - SPACING * np.arange(448)  # the top row is first


def polar_grid(x: np.ndarray = X, y: np.ndarray = Y) -> xr.Dataset:
    """Latitude, longitude and true `cell_area(y, x)` in km² for evenly spaced cell centres in metres."""
    lon, lat, scale = _unprojected(tuple(x), tuple(y)).copy()
    area = abs((x[1] - x[0]) * (y[1] - y[0])) / 1e6 / scale
    mapping = {**pyproj.Proj(CRS).crs.to_cf(), "latitude_of_projection_origin": 90.0}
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


@functools.lru_cache(maxsize=2)
def _unprojected(x: tuple[float, ...], y: tuple[float, ...]) -> np.ndarray:
    """Longitude, latitude and the projection's scale of area."""
    projection = pyproj.Proj(CRS)
    lon, lat = projection(*np.meshgrid(x, y), inverse=True)
    return np.array([lon, lat, projection.get_factors(lon, lat).areal_scale])
