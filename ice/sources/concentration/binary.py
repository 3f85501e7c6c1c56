"""NSIDC's `.bin` files: NASA Team (0051, 0081) with a header and a byte a cell, Bootstrap (0079) with two."""

import functools
from pathlib import Path

import numpy as np

from ice.core.errors import InputError, reading
from ice.core.grids import polar
from ice.sources.concentration import maps
from ice.sources.concentration.maps import Codes, IceMap, Observation

HEADER_BYTES = 300
CELLS, ANTARCTIC_CELLS = polar.Y.size * polar.X.size, 332 * 316
_KIND = "an NSIDC binary file"


def scan(path: Path) -> list[Observation]:
    with reading(path, _KIND), path.open("rb") as file:
        header, size = file.read(HEADER_BYTES), path.stat().st_size
    maps.check_not_a_page(header, path)
    if size == 2 * CELLS:
        read = functools.partial(_read, path, "<i2", 0, maps.BOOTSTRAP)
        return [Observation(path, "NSIDC-0079", *maps.date_in(path), read)]
    if b"ANTARCTIC" in header or size == 2 * ANTARCTIC_CELLS:
        raise InputError(path, "is on the Antarctic grid", "Use the northern files, which end in _n.bin")

    expected = 2 * CELLS if path.name.lower().startswith("bt_") else HEADER_BYTES + CELLS
    if size != expected:
        fault = f"{'is truncated: it ' if size < expected else ''}has {size:,} bytes, not {expected:,}"
        raise InputError(path, fault, "Download the northern 25 km file again")
    issued_as = header[126:150].decode("latin-1")
    final = "nrt" not in (path.name + issued_as).lower()
    read = functools.partial(_read, path, "u1", HEADER_BYTES, maps.NASA_TEAM)
    return [Observation(path, "NSIDC-0051" if final else "NSIDC-0081", *maps.date_in(path, issued_as), read, final)]


def _read(path: Path, kind: str, offset: int, codes: Codes) -> IceMap:
    with reading(path, _KIND):
        return codes.decode(np.fromfile(path, kind, offset=offset).reshape(polar.Y.size, polar.X.size))
