"""Read NSIDC's `.bin` files: NASA Team (0051, 0081) with a header and a byte a cell, Bootstrap (0079) with two."""

import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ice.core.errors import InputError, reading
from ice.core.grids import polar
from ice.sources.concentration import maps, products
from ice.sources.concentration.maps import Codes, IceMap, Observation

HEADER_BYTES = 300
CELLS, ANTARCTIC_CELLS = polar.Y.size * polar.X.size, math.prod(maps.ANTARCTIC_SHAPE)
_KIND = "an NSIDC binary file"


def scan(path: Path) -> list[Observation]:
    with reading(path, _KIND), path.open("rb") as file:
        header, size = file.read(HEADER_BYTES), path.stat().st_size
    maps.check_not_a_page(header, path)
    if size == 2 * CELLS:
        read = functools.partial(_read, path, "<i2", 0, maps.BOOTSTRAP)
        return [_observation(path, "NSIDC-0079", read)]
    if b"ANTARCTIC" in header or size == 2 * ANTARCTIC_CELLS:
        raise maps.antarctic(path)

    expected = 2 * CELLS if path.name.lower().startswith("bt_") else HEADER_BYTES + CELLS
    if size != expected:
        fault = f"{'is truncated: it ' if size < expected else ''}has {size:,} bytes, not {expected:,}"
        raise InputError(path, fault, "Download the northern 25 km file again")
    issued_as = header[126:150].decode("latin-1")
    dataset = "NSIDC-0081" if "nrt" in (path.name + issued_as).lower() else "NSIDC-0051"
    read = functools.partial(_read, path, "u1", HEADER_BYTES, maps.NASA_TEAM)
    return [_observation(path, dataset, read, issued_as)]


def _observation(path: Path, dataset: str, read: Callable[[], IceMap], issued_as: str = "") -> Observation:
    version = (1, 0, 0) if dataset == "NSIDC-0081" else products.version_in(path.name, issued_as)  # v2 is NetCDF
    month, day = maps.date_in(path, issued_as)
    return Observation(path, dataset, version, month, day, read, sensor=maps.sensor_in(path.name, issued_as))


def _read(path: Path, kind: str, offset: int, codes: Codes) -> IceMap:
    with reading(path, _KIND):
        return codes.decode(np.fromfile(path, kind, offset=offset).reshape(polar.Y.size, polar.X.size))
