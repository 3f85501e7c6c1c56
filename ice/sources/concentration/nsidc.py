"""Read NSIDC's concentration products in NetCDF, as issued or after cdo or xarray has been over them."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, SOUTH
from ice.core.units import conversion, converts
from ice.sources.concentration import maps, products
from ice.sources.concentration.dates import check_name, dates_of
from ice.sources.concentration.maps import Codes, IceMap, Observation
from ice.sources.concentration.placement import Placement, on_nsidc_grid
from ice.sources.io.netcdf import attribute, opened
from ice.sources.io.time_axis import Period

_CDR_NAMES = ("cdr_seaice_conc_monthly", "cdr_seaice_conc")
_CDR_POLE_HOLE, _CDR_NOT_SEA = 100, (75, 200, 250)  # in `surface_type_mask`
_FIRST_WITH_SURFACE_TYPES = {"G02202": 5, "G10016": 3}  # versions
_LAND_CELLS = {NORTH: (68_264, 68_933), SOUTH: (22_005,)}  # on the whole grid, without and with lakes
MOST_SENSOR_GAPS = 0.5  # a sensor that saw less of the ocean than this is not averaged in
MOST_UNEXPLAINED_GAPS = 0.005  # of a map with no land, before they are taken for land that lost its flag
_USE_AS_ISSUED = "Name the files as they were issued: ice joins and averages them itself"


def variables_in(file: netCDF4.Dataset) -> list[str]:
    """The variables that hold concentration: one for each sensor, or the climate record's."""
    sensors = [name for name in file.variables if name == "ICECON" or name.endswith("_ICECON")]
    return sensors or [name for name in _CDR_NAMES if name in file.variables][:1]


def scan(file: netCDF4.Dataset, path: Path) -> list[Observation]:
    names = variables_in(file)
    placement = on_nsidc_grid(file, file[names[0]], path)
    dataset, codes = _product(file, path, names[0])
    version = products.version_in(attribute(file, "product_version"), path.name)
    dates = dates_of(file, names[0], path, Period.MONTH if names[0] == _CDR_NAMES[0] else None)
    check_name(dates, path)
    for name in names:
        if file[name].size != len(dates) * placement.x.size * placement.y.size:
            raise InputError(path, f"does not have one map of {name} for each time step", _USE_AS_ISSUED)
    if codes is maps.BOOTSTRAP and _averages_the_missing_code(file, names[0]):
        raise InputError(path, "was averaged by cdo, which takes NSIDC-0079's missing cells for 110%", _USE_AS_ISSUED)
    has_own_flags = version is None or version[0] < _FIRST_WITH_SURFACE_TYPES.get(dataset, np.inf)
    stored = _Stored(path, tuple(names), codes, placement, len(dates), has_own_flags)
    generated = bool(getattr(file, "generated", False))
    observed = functools.partial(Observation, path, dataset, version, placement=placement, generated=generated)
    return [
        observed(month, day, functools.partial(stored.read, step), averaged_days=days)
        for step, (month, day, days) in enumerate(dates)
    ]


def _product(file: netCDF4.Dataset, path: Path, name: str) -> tuple[str, Codes]:
    title = attribute(file, "title")
    near_real_time = maps.says_near_real_time(path.name, title)
    if name in _CDR_NAMES:
        return "G10016" if near_real_time else "G02202", maps.CDR
    if name == "ICECON":
        return "NSIDC-0803", maps.NASA_TEAM
    if (
        np.isclose(getattr(file[name], "scale_factor", 0), 1 / maps.BOOTSTRAP.full)
        or maps.BOOTSTRAP.pole_hole in np.ravel(getattr(file[name], "flag_values", ()))
        or re.search(r"nsidc.?0079|bootstrap", f"{path.name} {title}", re.IGNORECASE)
    ):
        return "NSIDC-0079", maps.BOOTSTRAP
    return "NSIDC-0081" if near_real_time else "NSIDC-0051", maps.NASA_TEAM


def _averages_the_missing_code(file: netCDF4.Dataset, name: str) -> bool:
    was_averaged = re.search(r"cdo .*mon(mean|avg)", attribute(file, "history"))
    return bool(was_averaged) and getattr(file[name], "_FillValue", None) != maps.BOOTSTRAP.pole_hole


@dataclass(frozen=True, eq=False)
class _Stored:
    """The maps of one file."""

    path: Path
    names: tuple[str, ...]
    codes: Codes
    placement: Placement
    steps: int
    has_own_flags: bool  # land and the pole hole are marked among the concentrations, and not in a second variable

    def read(self, step: int) -> IceMap:
        with opened(self.path) as file:
            found = self._mean_of_sensors(file, step)
            groups = [file, *file.groups.values()]
            if types := [group["surface_type_mask"] for group in groups if "surface_type_mask" in group.variables]:
                surface = self._map(types[0], step)
                return _masked(found, found.land | np.isin(surface, _CDR_NOT_SEA), surface == _CDR_POLE_HOLE)
        if found.land.any() or np.isnan(found.siconc).all():
            return found
        if not self.has_own_flags:
            fault = "has lost the group cdr_supplementary, which marks land and the pole hole; cdo and xarray drop it"
            raise InputError(self.path, fault, _USE_AS_ISSUED)
        land = self._land_without_flags
        pole_hole = self.placement.pole_hole_in(np.isnan(found.siconc))
        return _masked(found, land, pole_hole)

    @functools.cached_property
    def _land_without_flags(self) -> np.ndarray:
        """cdo turns the flags into missing values. Land is then what always is missing, if that has land's size."""
        with opened(self.path) as file:
            some_steps = range(0, self.steps, 1 + self.steps // 30)
            unseen = np.all([np.isnan(self._mean_of_sensors(file, step).siconc) for step in some_steps], axis=0)
        land = unseen & ~self.placement.pole_hole_in(unseen)
        if land.mean() <= MOST_UNEXPLAINED_GAPS:
            return np.zeros_like(land)
        if land.sum() not in _LAND_CELLS[self.placement.hemisphere]:
            fault = "has lost its flags, so land cannot be told from missing data; cdo erases them"
            raise InputError(self.path, fault, _USE_AS_ISSUED)
        return land

    def _mean_of_sensors(self, file: netCDF4.Dataset, step: int) -> IceMap:
        sensors = [self.codes.decode(self._codes(file[name], step), self.placement) for name in self.names]
        if len(sensors) == 1:
            return sensors[0]
        gaps = [one.missing_share for one in sensors]
        most = min(gaps) + MOST_SENSOR_GAPS * (1 - min(gaps))
        return maps.mean_map([one for one, share in zip(sensors, gaps, strict=True) if share <= most])

    def _map(self, variable: netCDF4.Variable, step: int) -> np.ndarray:
        """One map as it is stored. The library would scale the flags as if they were ice, or hide which is which."""
        variable.set_auto_maskandscale(False)
        index = (
            slice(None) if name in self.placement.dimensions else step % size
            for name, size in zip(variable.dimensions, variable.shape, strict=True)
        )
        return self.placement.upright(variable[tuple(index)])

    def _codes(self, variable: netCDF4.Variable, step: int) -> np.ndarray:
        """One map in the product's own codes, even if someone has unpacked it or changed its units."""
        values, full = self._map(variable, step), self.codes.full
        is_integer = values.dtype.kind != "f"
        units = getattr(variable, "units", "")
        to_fraction = conversion(units, "1", self.path)[0] if converts(units, "1") else 1.0
        scale = float(getattr(variable, "scale_factor", 1 / full if is_integer and to_fraction == 1 else 1))
        offset = float(getattr(variable, "add_offset", 0))
        if is_integer and np.isclose(scale * to_fraction * full, 1) and not offset:
            return values.view(np.uint8) if values.dtype == np.int8 else values
        fills = [getattr(variable, name) for name in ("_FillValue", "missing_value") if name in variable.ncattrs()]
        values = np.where(np.isin(values, fills), np.nan, values * scale + offset) * to_fraction * full
        whole = np.rint(values)
        if ((whole > full) & ~np.isin(whole, self.codes.flags)).any():
            fault = f"has values of {variable.name} above 100% that are not its product's flags"
            raise InputError(self.path, fault, f"Correct its units. Or else: {_USE_AS_ISSUED.lower()}")
        return values


def _masked(found: IceMap, land: np.ndarray, pole_hole: np.ndarray) -> IceMap:
    """Blank land and the pole hole, where the climate record holds guesses."""
    return IceMap(np.where(land | pole_hole, np.nan, found.siconc), land, pole_hole)
