"""Sea-ice extent: the area of the cells that are at least 15% ice."""

import numpy as np
import xarray as xr

from ice.core.errors import InputError

ICE_EDGE = 15.0  # percent
EXTENT_ATTRS = {"standard_name": "sea_ice_extent", "units": "1e6 km2"}


def map_extent(siconc: np.ndarray, pole_hole: np.ndarray, cell_area: np.ndarray) -> np.ndarray:
    """Million km², over the last two axes of `siconc`. The pole hole counts as ice, as in the Index."""
    return (((siconc >= ICE_EDGE) | pole_hole) * cell_area).sum(axis=(-2, -1)) / 1e6


def fit_offset(cube: xr.Dataset) -> xr.DataArray:
    """What to add to a map's extent in each calendar `month` to compare it with the cube's `extent`.

    The Index is a mean of daily extents and leaves out lakes and false coastal ice, so it is smaller than
    the extent of the monthly map. The offset comes from observed maps, so every forecaster has the same.
    """
    offset = (cube.extent - cube.map_extent).groupby("time.month").mean().reindex(month=range(1, 13))
    if offset.isnull().any():
        lacking = ", ".join(map(str, offset.month[offset.isnull()].to_numpy()))
        raise InputError(
            "data.extent_index",
            f"has no value before the test years for calendar month {lacking}",
            "Give all twelve files of the Sea Ice Index, or leave the setting out",
        )
    return offset
