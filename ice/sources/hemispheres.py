"""Tell which hemisphere a file is of, and keep files of the two from being mixed."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import pandas as pd

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, SOUTH, Hemisphere
from ice.sources.io.netcdf import floats

# Roughly the mean extent from January to December, in million km².
_USUAL_EXTENT = {
    NORTH: np.array([14.2, 15.0, 15.2, 14.5, 13.1, 11.5, 9.0, 6.7, 6.0, 7.9, 10.4, 12.6]),
    SOUTH: np.array([5.0, 3.1, 4.0, 6.9, 10.2, 13.4, 16.0, 17.7, 18.5, 18.1, 15.9, 10.4]),
}
_USUAL_WITHIN = 1.8  # as a factor; September 2012 had 0.6 of the Arctic's
_SUMMER_SHARE = 0.75  # of the winter's ice, below which a series shows its seasons
_PROJECTION_KEY = re.compile(
    r"crs|proj(?!ect$)|epsg|srid|spatial_ref|wkt|grid_mapping|^grid$|hemisphere", re.IGNORECASE
)
_PROJECTIONS = {  # in a PROJ string, as an EPSG code, in well-known text, or in a word
    NORTH: re.compile(
        r"lat_0=\+?90|(^|epsg\W*)(3411|3413|3995|6931|3408)\b|stereographic.north|^(north(ern)?|nh?)$", re.IGNORECASE
    ),
    SOUTH: re.compile(
        r"lat_0=-90|(^|epsg\W*)(3412|3976|3031|6932|3409)\b|stereographic.south|south.polar|^(south(ern)?|sh?)$",
        re.IGNORECASE,
    ),
}
_SOUTHERN_NAME = re.compile(r"_S25km|_pss25_|_sh_|_S_\d{6}|antarctic", re.IGNORECASE)


class Located(NamedTuple):
    """A file or a setting, and the hemisphere that it is of."""

    source: object
    hemisphere: Hemisphere

    def check(self, other: object, hemisphere: Hemisphere | None) -> None:
        """Refuse another input if it is known to be of the other hemisphere."""
        if hemisphere not in (None, self.hemisphere):
            fault = f"is of the {hemisphere.region}, but {self.source} is of the {self.hemisphere.region}"
            raise InputError(other, fault, "Give each hemisphere its own settings, with its own files")


def one_hemisphere(inputs: Iterable[tuple[object, Hemisphere | None]]) -> Located:
    """Give the first of these inputs whose hemisphere is known, and refuse any that differs from it.

    If none is known, it is the Arctic.
    """
    known = [Located(source, hemisphere) for source, hemisphere in inputs if hemisphere]
    for other in known[1:]:
        known[0].check(*other)
    return known[0] if known else Located("the default of data.hemisphere", NORTH)


def hemisphere_of_shape(shape: tuple[int, ...]) -> Hemisphere | None:
    """The hemisphere whose whole 25 km grid has these rows and columns."""
    return next((one for one in (NORTH, SOUTH) if one.shape == shape), None)


def hemisphere_of_seasons(ice: pd.Series) -> Hemisphere | None:
    """Tell the hemisphere from an amount of ice by calendar month, if it is far less in one's summer."""
    means = ice.groupby(level=0).mean().reindex(range(1, 13))
    for one, other in ((NORTH, SOUTH), (SOUTH, NORTH)):
        if means[one.minimum_month] < _SUMMER_SHARE * means[other.minimum_month]:
            return one
    return None


def hemisphere_of_extents(extent: pd.Series) -> Hemisphere | None:
    """Tell the hemisphere from its whole extent by calendar month, if only one has about that much ice then."""
    means = extent.groupby(level=0).mean().dropna()
    ratios = {one: means.to_numpy() / usual[means.index - 1] for one, usual in _USUAL_EXTENT.items()}
    fitting = [one for one, own in ratios.items() if ((own < _USUAL_WITHIN) & (own * _USUAL_WITHIN > 1)).all()]
    return fitting[0] if len(fitting) == 1 else None


def stated_hemisphere(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> Hemisphere | None:
    """Tell a NetCDF variable's hemisphere from its projection or latitudes, or else its file's name or its shape."""
    texts = list(projection_texts(file, variable))
    found = {one for one, pattern in _PROJECTIONS.items() if any(map(pattern.search, texts))}
    found |= {NORTH if latitude > 0 else SOUTH for latitude in _latitudes(file, variable) if abs(latitude) > 0}
    if len(found) > 1:
        fault = "has a projection or latitudes of the Arctic, and others of the Antarctic"
        raise InputError(path, fault, "Correct its grid mapping")
    if found:
        return found.pop()
    return SOUTH if _SOUTHERN_NAME.search(path.name) else hemisphere_of_shape(variable.shape[-2:])


def grid_mapping(file: netCDF4.Dataset, variable: netCDF4.Variable) -> dict:
    """The attributes of the variable that describes the projection."""
    names = [getattr(variable, "grid_mapping", ""), "crs", "projection", "spatial_ref"]
    names += [name for name, one in file.variables.items() if {"grid_mapping_name", "crs_wkt"} & set(one.ncattrs())]
    found = next((file.variables[name] for name in names if name in file.variables), None)
    if found is None:
        return {}
    is_code = found.ndim == 0 and (found.dtype is str or found.dtype.kind in "iu")  # as in crs=3412
    return {"value": found[...] if is_code else "", **found.__dict__}


def projection_texts(file: netCDF4.Dataset, variable: netCDF4.Variable) -> Iterator[str]:
    """Yield every attribute that may name the projection: the grid mapping's, and some of the variable's and file's."""
    yield from map(str, grid_mapping(file, variable).values())
    for owner in (variable, file):
        yield from (str(value) for key, value in owner.__dict__.items() if _PROJECTION_KEY.search(key))


def _latitudes(file: netCDF4.Dataset, variable: netCDF4.Variable) -> Iterator[float]:
    """Yield the latitude of the projection's pole and that of the middle cell, as far as the file has them."""
    mapping = grid_mapping(file, variable)
    keys = [key for key in ("latitude_of_projection_origin", "standard_parallel") if key in mapping]
    yield from (float(np.ravel(mapping[key])[0]) for key in keys[:1])
    for name, one in file.variables.items():
        is_latitude = name.lower() in ("lat", "latitude") or getattr(one, "standard_name", "") == "latitude"
        if is_latitude and one.ndim == 2 and one.size:
            yield float(floats(one[one.shape[0] // 2, :])[one.shape[1] // 2])
