"""Read the Sea Ice Index's concentration GeoTIFFs (G02135)."""

import functools
from pathlib import Path

import numpy as np
import tifffile

from ice.core.errors import InputError, reading
from ice.sources.concentration import maps, products
from ice.sources.concentration.maps import IceMap, Observation
from ice.sources.concentration.placement import Placement, by_shape


def scan(path: Path) -> list[Observation]:
    with reading(path, "a GeoTIFF"), tifffile.TiffFile(path) as file:
        shape, kind = file.pages.first.shape, file.pages.first.dtype
    placement = by_shape(shape, path)
    if kind != np.uint16:
        raise InputError(path, "is an extent image, which has no concentrations", "Use the *_concentration_* files")
    read = functools.partial(_read, path, placement)
    return [Observation(path, "G02135", products.version_in(path.name), *maps.date_in(path), read, placement=placement)]


def _read(path: Path, placement: Placement) -> IceMap:
    with reading(path, "a GeoTIFF"):
        return maps.INDEX.decode(tifffile.imread(path), placement)
