"""Read a mask of regions: one of NSIDC's binary masks of seas, or any NetCDF file of codes."""

import math
from pathlib import Path

import numpy as np
import xarray as xr

from ice.core.errors import InputError, reading
from ice.core.grids.polar import NORTH, SOUTH
from ice.sources.hemispheres import stated_hemisphere
from ice.sources.io.netcdf import MOST_CELLS, opened

MOST_REGIONS = 100
_OLD_HEADER_BYTES = 300
_REMEDY = "Use region_n.msk, NSIDC's 2021 mask for a 25 km grid, or a NetCDF file of codes over y and x"
_NOT_SEA = ("land", "coast", "fresh_free_water", "ice_on_land", "floating_ice_shelf", "disconnected_ocean", "off_earth")

# region_n.msk, by the codes in its own header. 0 is lakes, 11 land and 12 coast.
OLD_REGIONS = {
    1: "Other ocean",
    2: "Seas of Okhotsk and Japan",
    3: "Bering Sea",
    4: "Hudson Bay",
    5: "Baffin Bay and Labrador Sea",
    6: "Greenland Sea",
    7: "Barents and Kara Seas",
    8: "Arctic Ocean",
    9: "Canadian Archipelago",
    10: "Gulf of St Lawrence",
}
# The mask of 2021, which has no header. 0 is other ocean, 30 land, 31 coast and 32 lakes.
REGIONS_2021 = {
    1: "Central Arctic",
    2: "Beaufort Sea",
    3: "Chukchi Sea",
    4: "East Siberian Sea",
    5: "Laptev Sea",
    6: "Kara Sea",
    7: "Barents Sea",
    8: "Greenland Sea",
    9: "Baffin Bay",
    10: "Newfoundland",
    11: "Hudson Bay",
    12: "Canadian Archipelago",
    13: "Bering Sea",
    14: "Sea of Okhotsk",
    15: "Sea of Japan",
    16: "Yellow Sea",
    17: "Baltic Sea",
    18: "Gulf of Alaska",
}
# The southern mask of 2021, in sectors of longitude. 0 is north of 45°S, and 30 land.
SOUTHERN_REGIONS = {
    1: "Weddell Sea",
    2: "Indian Ocean",
    3: "Western Pacific Ocean",
    4: "Ross Sea",
    5: "Bellingshausen and Amundsen Seas",
}
# By the size of the file: its hemisphere, the regions' names, and the largest code.
_BINARY = {
    math.prod(NORTH.shape) + _OLD_HEADER_BYTES: (NORTH, OLD_REGIONS, 12),
    math.prod(NORTH.shape): (NORTH, REGIONS_2021, 32),
    math.prod(SOUTH.shape): (SOUTH, SOUTHERN_REGIONS, 32),
}
_NSIDC_0780 = ("sea_ice_region", "sea_ice_region_NASA")  # among its northern and its southern file's several maps


def read_mask(path: Path) -> xr.DataArray:
    """Read whether each cell lies in each `region`, over (region, y, x), with the file's own x and y in metres.

    The attribute `hemisphere` is None if the file does not tell it.
    """
    with reading(path, "a region mask", _REMEDY):
        codes, names = _read_netcdf(path) if path.suffix.lower() in (".nc", ".nc4") else _read_binary(path)
    masks = codes == xr.DataArray(list(names), {"region": list(names.values())})
    return masks.transpose("region", "y", "x").assign_attrs(path=str(path), hemisphere=codes.hemisphere)


def regions_on(mask: xr.DataArray, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Give each region's cells on the grid with these centres, as a mask over (y, x), by the nearest cell."""
    nearest = {}
    for axis, centres in (("x", x), ("y", y)):
        own = mask[axis].to_numpy()
        distances = abs(centres[:, None] - own)
        nearest[axis] = distances.argmin(axis=1)
        if distances.min(axis=1).max() > abs(np.diff(own)).max():
            raise InputError(mask.path, "does not cover the grid of the concentration", "Use a mask on that grid")
    cells = mask.isel(nearest).to_numpy()
    return dict(zip(mask.region.to_numpy().tolist(), cells, strict=True))


def _read_binary(path: Path) -> tuple[xr.DataArray, dict[int, str]]:
    size = path.stat().st_size
    if size in _BINARY:
        hemisphere, names, largest = _BINARY[size]
        codes = np.fromfile(path, np.uint8, offset=size - math.prod(hemisphere.shape)).reshape(hemisphere.shape)
        if 0 < codes.max() <= largest:
            return xr.DataArray(codes, {"y": hemisphere.y, "x": hemisphere.x}, attrs={"hemisphere": hemisphere}), names
    raise InputError(path, "is not NSIDC's region mask for a 25 km grid", _REMEDY)


def _read_netcdf(path: Path) -> tuple[xr.DataArray, dict[int, str]]:
    with xr.open_dataset(path, engine="netcdf4", decode_times=False) as file:
        maps = [values.squeeze() for values in file.data_vars.values() if set(values.squeeze().dims) == {"y", "x"}]
        maps = [values for values in maps if "flag_meanings" in values.attrs] or maps
        maps = [values for values in maps if values.name in _NSIDC_0780] or maps
        if len(maps) != 1 or not {"x", "y"} <= set(maps[0].coords):
            raise InputError(path, "does not have exactly one variable of codes over the axes y and x", _REMEDY)
        if maps[0].size > MOST_CELLS:
            raise InputError(path, f"has {maps[0].size:,} cells", f"The limit is {MOST_CELLS:,}")
        codes = maps[0].load()
    with opened(path) as stored:
        codes.attrs["hemisphere"] = stated_hemisphere(stored, stored[str(codes.name)], path)
    metres = {axis: codes[axis].to_numpy() * (1000 if codes[axis].attrs.get("units") == "km" else 1) for axis in "xy"}
    return codes.reset_coords(drop=True).assign_coords(metres), _names_of(codes, path)


def _names_of(codes: xr.DataArray, path: Path) -> dict[int, str]:
    """Name the codes by the variable's CF flags or else, from 1 up, by number."""
    present = np.unique(codes.to_numpy()[codes.notnull().to_numpy()])
    if len(present) > MOST_REGIONS or (present % 1 != 0).any():
        raise InputError(path, f"has '{codes.name}', which is not up to {MOST_REGIONS} whole codes", _REMEDY)
    if "flag_meanings" not in codes.attrs:
        names = {int(code): f"Region {code:.0f}" for code in present if code > 0}
    else:
        values, meanings = np.atleast_1d(codes.attrs.get("flag_values", [])), codes.flag_meanings.split()
        if not len(values) == len(meanings) == len(set(meanings)):
            raise InputError(path, "does not have one flag_meanings word for each of flag_values", "Correct them")
        flags = zip(values.tolist(), meanings, strict=True)
        names = {code: word.replace("_", " ") for code, word in flags if code in present and word not in _NOT_SEA}
    if not names:
        raise InputError(path, "has no region", _REMEDY)
    return names
