"""Concentration in NetCDF: NSIDC's products, OSI SAF, and the cube's own layout."""

import functools
from collections.abc import Callable
from pathlib import Path

import netCDF4
import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids import polar
from ice.sources.concentration import maps, osisaf, products
from ice.sources.concentration.maps import Codes, IceMap, Observation
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import MOST_CELLS, Times, attribute, floats, opened

_CDR_NAMES = ("cdr_seaice_conc_monthly", "cdr_seaice_conc")
_CDR_POLE_HOLE, _CDR_NOT_SEA = 100, (75, 200, 250)  # in `surface_type_mask`, from version 5
_OWN_LAYOUT = {"siconc": ("time", "y", "x"), "pole_hole": ("time", "y", "x"), "ocean": ("y", "x")}
MOST_SENSOR_GAPS = 0.5  # a sensor that saw less of the ocean than this is not averaged in


def scan(path: Path) -> list[Observation]:
    with opened(path) as file:
        final = not maps.says_near_real_time(path.name, attribute(file, "title"))
        version = products.version_in(attribute(file, "product_version"), path.name)
        sensors = [name for name in file.variables if name.endswith("_ICECON")]
        cdr = [name for name in _CDR_NAMES if name in file.variables][:1]
        read: Callable[[int], IceMap]
        if sensors or cdr:
            maps.check_shape(file[(sensors or cdr)[0]].shape[-2:], path)
            product, codes = _nsidc_product(file, path, sensors, final)
            read = functools.partial(_read_nsidc, path, sensors or cdr, codes)
        elif osisaf.VARIABLE in file.variables:
            osisaf.check(file, path)
            product, read = "OSI-450" if final else "OSI-430", functools.partial(osisaf.read, path)
        elif "siconc" in file.variables:
            return _scan_own_layout(file, path)
        elif {"x", "y", "crs"} <= set(file.variables) <= {"x", "y", "crs", "time"}:
            return []  # NSIDC issues a file with no sensor for a day on which none observed
        else:
            raise InputError(path, "holds no concentration that ice knows", "See docs/formats.md for the products")
        when = _when(file, path)
    return [Observation(path, product, version, *date, functools.partial(read, step)) for step, date in enumerate(when)]


def _nsidc_product(file: netCDF4.Dataset, path: Path, sensors: list[str], final: bool) -> tuple[str, Codes]:
    if not sensors:
        return "G02202" if final else "G10016", maps.CDR
    scale = float(getattr(file[sensors[0]], "scale_factor", 0))
    if np.isclose(scale, 0.001) or "0079" in path.name or "Bootstrap" in attribute(file, "title"):
        return "NSIDC-0079", maps.BOOTSTRAP
    return "NSIDC-0051" if final else "NSIDC-0081", maps.NASA_TEAM


def _when(file: netCDF4.Dataset, path: Path) -> list[tuple[int, int | None]]:
    """The month of each step, and its day unless the file is monthly."""
    if "time" not in file.variables:
        return [maps.date_in(path)]
    steps = [(months.number(date.year, date.month), date.day) for date in Times.of(file["time"], path).dates()]
    resolution = attribute(file, "time_coverage_resolution")
    if _CDR_NAMES[0] in file.variables or resolution in ("P1M", "P01M"):
        monthly = True
    elif _CDR_NAMES[1] in file.variables or resolution in ("P1D", "P01D"):
        monthly = False
    else:
        monthly = len(dict(steps)) == len(steps) if len(steps) > 1 else maps.date_in(path)[1] is None
    return [(month, None if monthly else day) for month, day in steps]


def _read_nsidc(path: Path, names: list[str], codes: Codes, step: int) -> IceMap:
    with opened(path) as file:
        upright = slice(None, None, _row_order(file))
        sensors = [codes.decode(_stored(file[name], step, codes)[upright]) for name in names]
        found = maps.mean_map([one for one in sensors if one.missing_share < MOST_SENSOR_GAPS] or sensors)
        groups = [file, *file.groups.values()]
        mask = next((group["surface_type_mask"] for group in groups if "surface_type_mask" in group.variables), None)
        if mask is None:
            return found
        mask.set_auto_mask(False)
        surface = (mask[step] if mask.ndim == 3 else mask[:])[upright]
    land, pole_hole = found.land | np.isin(surface, _CDR_NOT_SEA), surface == _CDR_POLE_HOLE
    return IceMap(np.where(land | pole_hole, np.nan, found.siconc), land, pole_hole)  # the hole's values are guesses


def _row_order(file: netCDF4.Dataset) -> int:
    """A file that went through other software may have its bottom row first."""
    y = next((file[name][:] for name in ("y", "ygrid") if name in file.variables), polar.Y)
    return -1 if y[0] < y[-1] else 1


def _stored(variable: netCDF4.Variable, step: int, codes: Codes) -> np.ndarray:
    """The product's codes. The library would scale the flags as if they were ice, or hide which is which."""
    variable.set_auto_maskandscale(False)
    values = variable[step] if variable.ndim == 3 else variable[:]
    if values.dtype.kind == "f":  # someone has unpacked it to fractions
        return values * float(getattr(variable, "scale_factor", 1)) * codes.full
    return values.view(np.uint8) if values.dtype == np.int8 else values


def _scan_own_layout(file: netCDF4.Dataset, path: Path) -> list[Observation]:
    """Monthly maps on any part or spacing of the polar grid."""
    found = {name: variable.dimensions for name, variable in file.variables.items()}
    units = [getattr(file.variables.get(name), "units", None) for name in ("siconc", "x", "y")]
    if not _OWN_LAYOUT.items() <= found.items() or units != ["%", "m", "m"] or "time" not in found:
        wanted = ", ".join(f"{name}({', '.join(dims)})" for name, dims in _OWN_LAYOUT.items())
        raise InputError(
            path, "is not laid out as ice reads it", f"Give it {wanted}, with siconc in '%' and x and y in 'm'"
        )
    if (cells := file["ocean"].size) > MOST_CELLS:
        raise InputError(path, f"has {cells:,} cells", f"The limit is {MOST_CELLS:,}")
    x, y, generated = floats(file["x"][:]), floats(file["y"][:]), bool(getattr(file, "generated", False))
    land = floats(file["ocean"][:]) != 1
    stored = {name: StoredMaps.of(file[name], path, "time", {}) for name in ("siconc", "pole_hole")}
    return [
        Observation(
            path,
            "gridded",
            None,
            months.number(date.year, date.month),
            None,
            functools.partial(_read_own_layout, path, land, stored, step),
            x=x,
            y=y,
            generated=generated,
        )
        for step, date in enumerate(Times.of(file["time"], path).dates())
    ]


def _read_own_layout(path: Path, land: np.ndarray, stored: dict[str, StoredMaps], step: int) -> IceMap:
    pole_hole = stored["pole_hole"].read_ahead(step, 12) == 1
    siconc = np.where(land | pole_hole, np.nan, stored["siconc"].read_ahead(step, 12)).astype(np.float32)
    if ((siconc < 0) | (siconc > 100)).any():
        raise InputError(path, "has siconc outside 0 to 100", "Replace flag values with NaN")
    return IceMap(siconc, land, pole_hole)
