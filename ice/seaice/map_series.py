"""Measure time series on the monthly maps: the ice in square blocks of cells, and in the regions of a mask."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.grids.polar import hemisphere_of
from ice.seaice.extent import ICE_EDGE
from ice.seaice.series import Series, by_month_end, with_alaskan
from ice.sources.regions import regions_on

BLOCK_METRES = 200_000


def with_maps(series: Series, cube: xr.Dataset, read: Callable[[int], np.ndarray], predictors: list[str]) -> Series:
    """Add what the cube holds to `series`. `read` gives a month's filled map, and `predictors` name 1-D variables."""
    observed = months.from_times(cube.time[cube.observed]).tolist()
    cells = np.flatnonzero(cube.ocean.to_numpy())
    cell_area = cube.cell_area.to_numpy().take(cells) / 1e6
    _, block = np.unique(_blocks(cube).take(cells), return_inverse=True)
    masks = {} if series.mask is None else regions_on(series.mask, cube.x.to_numpy(), cube.y.to_numpy())
    members = [np.flatnonzero(mask.take(cells)) for mask in masks.values()]

    by_block: dict[str, list] = {"area": [], "extent": []}
    by_region: dict[str, list] = {"area": [], "extent": []}
    for month in observed:
        siconc = read(month).take(cells)
        extent = cell_area * (siconc >= ICE_EDGE)
        for name, values in (("extent", extent), ("area", extent * siconc / 100)):
            by_block[name].append(np.bincount(block, values).astype(np.float32))
            by_region[name].append([values.take(own).sum() for own in members])

    def table(rows: list, columns: list[str] | None = None) -> pd.DataFrame:
        return by_month_end(pd.DataFrame(np.array(rows), observed, columns))

    monthly = by_month_end(cube[["extent", *predictors]].to_dataframe().set_axis(months.from_times(cube.time)))
    # A region of the mask gives way to one of the workbook that has the same name.
    regional = with_alaskan(table(by_region["extent"], list(masks))).drop(columns=series.regions, errors="ignore")
    whole = hemisphere_of(cube).whole
    extent = pd.concat([series.extent.drop(columns=whole, errors="ignore"), regional], axis=1, sort=True)
    extent = pd.concat(
        [_whole_extent(series, monthly.extent.rename(whole), cube.extent.source), extent], axis=1, sort=True
    )
    return dataclasses.replace(
        series,
        extent=extent,
        area=table(by_region["area"], list(masks)),
        block_area=table(by_block["area"]),
        block_extent=table(by_block["extent"]),
        predictors=monthly[predictors].astype(float),
    )


def _whole_extent(series: Series, of_cube: pd.Series, source: str) -> pd.Series:
    """The cube's extent, which forecasts are scored against, and the Index's other months if that is the Index too."""
    if of_cube.name in series.extent and "Index" in source:
        return of_cube.combine_first(series.extent[of_cube.name])
    return of_cube


def _blocks(cube: xr.Dataset) -> np.ndarray:
    """Number the cells by their block, over (y, x)."""
    side = max(1, round(BLOCK_METRES / abs(float(cube.x[1] - cube.x[0]))))
    rows, columns = np.indices(cube.ocean.shape) // side
    return rows * cube.sizes["x"] + columns
