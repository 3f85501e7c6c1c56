"""NSIDC-0051 monthly `.bin` files: a 300-byte header, then one byte for each cell."""

import functools
import re
from pathlib import Path

import numpy as np

from ice.core import months, polar
from ice.core.errors import InputError, reading
from ice.sources.icemap import IceMap, Observation

HEADER_BYTES = 300
FILE_BYTES = HEADER_BYTES + polar.Y.size * polar.X.size
FULL_ICE, POLE_HOLE, COAST, LAND = 250, 251, 253, 254

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_]?(0[1-9]|1[0-2])[-_]?(\d\d)?(?!\d)")


def scan(path: Path) -> list[Observation]:
    with reading(path, "an NSIDC binary file"), path.open("rb") as file:
        header, size = file.read(HEADER_BYTES).decode("latin-1"), path.stat().st_size
    if re.search(r"<(!doctype|html)", header, re.IGNORECASE):
        raise InputError(path, "is a web page, not data", "The download failed: log in and fetch it again")
    if "ANTARCTIC" in header:
        raise InputError(path, "is on the Antarctic grid", "Use the northern files, which end in _n.bin")
    if size != FILE_BYTES:
        fault = f"{'is truncated: it ' if size < FILE_BYTES else ''}has {size:,} bytes, not {FILE_BYTES:,}"
        raise InputError(path, fault, "Download the NSIDC-0051 northern file again")

    date = _DATE.search(path.name) or _DATE.search(header[126:150])  # the name that it was issued under
    if not date:
        raise InputError(path, "has no date in its name or header", "Name it as nt_201209_f17_v1.1_n.bin")
    if date[3]:
        raise InputError(path, "holds one day, not a month", "Use the monthly files")
    month = months.number(int(date[1]), int(date[2]))
    return [Observation(path, month, functools.partial(_read, path), polar.X, polar.Y)]


def _read(path: Path) -> IceMap:
    with reading(path, "an NSIDC binary file"):
        codes = np.fromfile(path, np.uint8, offset=HEADER_BYTES).reshape(polar.Y.size, polar.X.size)
    siconc = np.where(codes <= FULL_ICE, codes * (100 / FULL_ICE), np.nan).astype(np.float32)
    return IceMap(siconc, land=(codes == COAST) | (codes == LAND), pole_hole=codes == POLE_HOLE)
