"""Read the Sea Ice Index's concentration GeoTIFFs (G02135)."""

import functools
from pathlib import Path

import numpy as np
import tifffile

from ice.core.errors import InputError, reading
from ice.sources.concentration import maps, products
from ice.sources.concentration.maps import IceMap, Observation


def scan(path: Path) -> list[Observation]:
    with reading(path, "a GeoTIFF"), tifffile.TiffFile(path) as file:
        shape, kind = file.pages.first.shape, file.pages.first.dtype
    maps.check_shape(shape, path)
    if kind != np.uint16:
        raise InputError(path, "is an extent image, which has no concentrations", "Use the *_concentration_* files")
    return [
        Observation(path, "G02135", products.version_in(path.name), *maps.date_in(path), functools.partial(_read, path))
    ]


def _read(path: Path) -> IceMap:
    with reading(path, "a GeoTIFF"):
        return maps.INDEX.decode(tifffile.imread(path))
