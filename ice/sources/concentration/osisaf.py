"""Read OSI SAF's concentration, and interpolate it from its own projection to the NSIDC grid."""

import functools
from pathlib import Path

import netCDF4
import numpy as np
import pyproj
from scipy import sparse

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, Hemisphere
from ice.core.grids.regrid import bilinear_in_plane, mean_of_known
from ice.core.units import conversion
from ice.sources.concentration import products
from ice.sources.concentration.dates import check_name, dates_of
from ice.sources.concentration.maps import IceMap, Observation, says_near_real_time
from ice.sources.concentration.placement import Placement, check_not_in_degrees
from ice.sources.hemispheres import stated_hemisphere
from ice.sources.io.netcdf import attribute, floats, opened

VARIABLE = "ice_conc"
_LAND_OR_LAKE = 0b11  # bits of `status_flag`


def scan(file: netCDF4.Dataset, path: Path) -> list[Observation]:
    check_not_in_degrees(file[VARIABLE], path)
    if not {"xc", "yc", "status_flag"} <= set(file.variables) or not _projection(file):
        raise InputError(path, "lacks OSI SAF's xc, yc, status_flag or projection", "Use the files as they are issued")
    if "flag_masks" not in file["status_flag"].ncattrs() and "flag_values" in file["status_flag"].ncattrs():
        remedy = "Use the climate record: OSI-450, with OSI-430 or OSI-438 after it"
        raise InputError(path, "is an operational product with other flags", remedy)
    interim = says_near_real_time(path.name, attribute(file, "title"))
    dataset = attribute(file, "product_id").upper() or ("OSI-430" if interim else "OSI-450")
    version = products.version_in(attribute(file, "product_version"), path.name)
    dates = dates_of(file, VARIABLE, path)
    check_name(dates, path)
    placement = Placement.whole(stated_hemisphere(file, file[VARIABLE], path) or NORTH)
    observed = functools.partial(Observation, path, dataset, version, placement=placement)
    return [
        observed(month, day, functools.partial(_read, path, placement, step), averaged_days=days)
        for step, (month, day, days) in enumerate(dates)
    ]


def _read(path: Path, placement: Placement, step: int) -> IceMap:
    """Read one map. A cell is land if half of what it is interpolated from is, or if it lies beyond the file's grid."""
    with opened(path) as file:
        to_percent, _ = conversion(getattr(file[VARIABLE], "units", "%"), "%", path)
        step_or_all = step if file[VARIABLE].ndim == 3 else slice(None)
        siconc = floats(file[VARIABLE][step_or_all]).ravel() * to_percent
        flags = np.nan_to_num(floats(file["status_flag"][step_or_all])).ravel()
        metres, _ = conversion(getattr(file["xc"], "units", "km"), "m", path)
        axes = (tuple((floats(file[name][:]) * metres).tolist()) for name in ("yc", "xc"))
        weights = _weights(placement.hemisphere, _projection(file), *axes)
    land = flags.astype(int) & _LAND_OR_LAKE > 0
    if np.isnan(siconc).any():  # an average of flags may end on any bits, but land and lakes have no concentration
        land &= np.isnan(siconc)
    shape = placement.hemisphere.shape
    siconc[land | (siconc < 0) | (siconc > 100.5)] = np.nan
    is_land = (weights @ ~land < 0.5).reshape(shape)
    siconc = np.where(is_land, np.nan, mean_of_known(weights, siconc).reshape(shape)).clip(0, 100).astype(np.float32)
    return IceMap(siconc, is_land, placement.pole_hole_in(np.isnan(siconc) & ~is_land))


def _projection(file: netCDF4.Dataset) -> str:
    return getattr(file.variables.get(getattr(file[VARIABLE], "grid_mapping", "")), "proj4_string", "")


@functools.lru_cache(maxsize=2)
def _weights(hemisphere: Hemisphere, projection: str, y: tuple[float, ...], x: tuple[float, ...]) -> sparse.csr_array:
    grid = hemisphere.grid()
    to_x, to_y = pyproj.Proj(projection)(grid.lon.to_numpy(), grid.lat.to_numpy())
    return bilinear_in_plane(np.array(y), np.array(x), to_y, to_x)
