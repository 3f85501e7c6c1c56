"""OSI SAF concentration, interpolated from its own projection to the NSIDC grid."""

import functools
from pathlib import Path

import netCDF4
import numpy as np
import pyproj
from scipy import sparse

from ice.core.errors import InputError
from ice.core.grids import polar
from ice.core.grids.regrid import bilinear_in_plane, mean_of_known
from ice.sources.concentration.maps import IceMap, at_pole
from ice.sources.io.netcdf import floats, opened

VARIABLE = "ice_conc"
_LAND_OR_LAKE = 0b11  # bits of `status_flag`


def check(file: netCDF4.Dataset, path: Path) -> None:
    if not {"xc", "yc", "status_flag"} <= set(file.variables) or not _projection(file):
        raise InputError(path, "lacks OSI SAF's xc, yc, status_flag or projection", "Use the files as they are issued")
    if "lat_0=-90" in _projection(file):
        raise InputError(path, "is on the Antarctic grid", "Use the northern files, with _nh_ in their names")
    if "flag_masks" not in file["status_flag"].ncattrs() and "flag_values" in file["status_flag"].ncattrs():
        raise InputError(
            path, "is an operational product with other flags", "Use the climate record, OSI-450 or OSI-430"
        )


def read(path: Path, step: int) -> IceMap:
    """A cell is land if half of what it is interpolated from is, or if it lies beyond the product's grid."""
    with opened(path) as file:
        siconc = floats(file[VARIABLE][step]).ravel()
        land = np.ma.filled(file["status_flag"][step], 0).ravel() & _LAND_OR_LAKE > 0
        metres = 1000 if getattr(file["xc"], "units", "km") == "km" else 1
        axes = (tuple((floats(file[name][:]) * metres).tolist()) for name in ("yc", "xc"))
        weights = _weights(_projection(file), *axes)
    shape = polar.Y.size, polar.X.size
    siconc[land | (siconc < 0) | (siconc > 100.5)] = np.nan
    is_land = (weights @ ~land < 0.5).reshape(shape)
    siconc = np.where(is_land, np.nan, mean_of_known(weights, siconc).reshape(shape)).clip(0, 100).astype(np.float32)
    return IceMap(siconc, is_land, at_pole(np.isnan(siconc) & ~is_land))


def _projection(file: netCDF4.Dataset) -> str:
    return getattr(file.variables.get(getattr(file[VARIABLE], "grid_mapping", "")), "proj4_string", "")


@functools.lru_cache(maxsize=2)
def _weights(projection: str, y: tuple[float, ...], x: tuple[float, ...]) -> sparse.csr_array:
    grid = polar.polar_grid()
    to_x, to_y = pyproj.Proj(projection)(grid.lon.to_numpy(), grid.lat.to_numpy())
    return bilinear_in_plane(np.array(y), np.array(x), to_y, to_x)
