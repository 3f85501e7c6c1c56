"""Monthly concentration in NetCDF, laid out as the cube is, on any part or spacing of the polar grid."""

import functools
from pathlib import Path

import numpy as np
import xarray as xr

from ice.core import months
from ice.core.errors import InputError, reading
from ice.sources.icemap import IceMap, Observation
from ice.sources.netcdf import LIBRARY_LOCK

_LAYOUT = {"siconc": ("time", "y", "x"), "pole_hole": ("time", "y", "x"), "ocean": ("y", "x")}


def scan(path: Path) -> list[Observation]:
    with LIBRARY_LOCK, reading(path, "NetCDF"), xr.open_dataset(path, engine="netcdf4") as data:
        if any(name not in data or data[name].dims != dims for name, dims in _LAYOUT.items()):
            wanted = ", ".join(f"{name}({', '.join(dims)})" for name, dims in _LAYOUT.items())
            raise InputError(path, "is not a concentration product that ice reads", f"Give it {wanted}")
        units = [data[name].attrs.get("units") for name in ("siconc", "x", "y")]
        if units != ["%", "m", "m"] or data.time.dtype.kind != "M":
            raise InputError(path, "has other units", "Give siconc in '%', x and y in 'm', and time as dates")
        x, y, generated = data.x.to_numpy(), data.y.to_numpy(), bool(data.attrs.get("generated"))
        return [
            Observation(path, month, functools.partial(_read, path, step), x, y, generated)
            for step, month in enumerate(months.from_times(data.time).tolist())
        ]


def _read(path: Path, step: int) -> IceMap:
    with LIBRARY_LOCK, reading(path, "NetCDF"), xr.open_dataset(path, engine="netcdf4") as data:
        month = data[list(_LAYOUT)].isel(time=step).load()
    land, pole_hole = month.ocean.to_numpy() == 0, month.pole_hole.to_numpy() == 1
    siconc = np.where(land | pole_hole, np.nan, month.siconc).astype(np.float32)
    if ((siconc < 0) | (siconc > 100)).any():
        raise InputError(path, "has siconc outside 0 to 100", "Replace flag values with NaN")
    return IceMap(siconc, land, pole_hole)
