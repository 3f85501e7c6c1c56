"""A cube with no maps, for forecasters that need only time series."""

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import Hemisphere
from ice.seaice.cube import mean_of
from ice.seaice.extent import EXTENT_ATTRS
from ice.sources.predictors import Predictor


def blank_cube(index: pd.Series, predictors: list[Predictor], hemisphere: Hemisphere) -> xr.Dataset:
    """Lay the Index and the user's series out as a cube whose grid has no water, in memory.

    A month counts as observed if the Index has it. `index` is by month number.
    """
    record = range(index.index[0], index.index[-1] + 1)
    extent = index.reindex(record).to_numpy()
    cube = hemisphere.grid(hemisphere.x[:2], hemisphere.y[:2]).assign_coords(time=months.to_times(record))
    shape = len(record), *cube.cell_area.shape
    cube["ocean"] = xr.zeros_like(cube.cell_area, bool)
    for name, blank in {"siconc": np.nan, "siconc_filled": 0.0, "pole_hole": False}.items():
        cube[name] = ("time", "y", "x"), np.full(shape, blank)
    cube["extent"] = "time", extent, {**EXTENT_ATTRS, "source": "the Sea Ice Index"}
    cube["map_extent"] = "time", extent, EXTENT_ATTRS
    cube["observed"] = "time", ~np.isnan(extent)
    cube["digest"] = "time", np.full(len(record), "")
    for one in predictors:
        if one.series is None:
            fault = f"has maps of {one.name}, which need the grid of data.concentration"
            raise InputError(one.source, fault, "Add data.concentration, or give the predictor as a series")
        cube[mean_of(one.name)] = "time", one.series.reindex(record).to_numpy(float), one.attrs
    names = " ".join(one.name for one in predictors)
    generated = any(one.generated for one in predictors)
    return cube.assign_attrs(generated=int(generated), predictors=names, own_predictors=names)
