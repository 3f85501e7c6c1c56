"""From the files of time series that the sea-ice settings name to `Series`."""

import dataclasses

import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.grids.polar import HEMISPHERES, NORTH
from ice.seaice.cube.blank import blank_cube
from ice.seaice.data_settings import Data
from ice.seaice.record import Record
from ice.seaice.series import Series, by_month_end, with_alaskan
from ice.sources import extent_index, predictors
from ice.sources.hemispheres import Located, one_hemisphere
from ice.sources.regional_index import read_regional_index
from ice.sources.regions import read_mask
from ice.sources.volume import read_volume


def read_series(data: Data, maps: Located | None = None) -> Series:
    """Read the monthly and daily Index, the regional workbook, the volume and the mask, as far as they are given.

    They must be of one hemisphere, which is that of the `maps` if there are any.
    """
    index_files = find_files(data.extent_index or [], extent_index.SUFFIXES)
    daily_files = find_files([data.daily_index] if data.daily_index else [], extent_index.SUFFIXES)
    index = extent_index.read_index(index_files, daily_files)
    regional = read_regional_index(data.regional_index) if data.regional_index else None
    mask = read_mask(data.regions) if data.regions else None
    _, hemisphere = one_hemisphere(
        [
            *filter(None, [maps]),
            *index.hemispheres.items(),
            (data.regional_index, regional.hemisphere if regional else None),
            (data.regions, None if mask is None else mask.hemisphere),
            (data.volume, NORTH if data.volume else None),
            ("data.hemisphere", HEMISPHERES.get(data.hemisphere or "")),
        ]
    )

    monthly = {hemisphere.whole: index.monthly} if index_files or daily_files else {}
    daily = {hemisphere.whole: index.daily} if daily_files else {}
    others = {}
    if regional:
        for region, extent in with_alaskan(regional.extent).items():
            monthly[region] = extent_index.monthly_means(extent)
            daily[region] = extent
        others["daily_area"] = regional.area.copy()
    if data.volume:
        others["volume"] = by_month_end(read_volume(data.volume).to_frame("volume"))
    if monthly:
        others["extent"] = by_month_end(pd.DataFrame(monthly).sort_index())
    if daily:
        others["daily_extent"] = pd.DataFrame(daily).sort_index()
    return Series(**others, mask=mask)


def record_without_maps(data: Data) -> Record:
    """Make a record of the series alone, for settings that name no concentration."""
    series = read_series(data)
    index = series.extent.get(series.whole, pd.Series()).dropna()
    if index.empty:
        remedy = "Name at least one of data.concentration, data.daily_index and data.extent_index"
        raise InputError("data", "gives no whole month of extent for a hemisphere", remedy)
    own = predictors.read_predictors(find_files(data.predictors or [], predictors.SUFFIXES))
    cube = blank_cube(index.set_axis(months.from_times(index.index)), own, series.hemisphere)
    return Record(cube, dataclasses.replace(series, mask=None))
