"""Read NSIDC's `.bin` files: NASA Team (0051, 0081) with a header and a byte a cell, Bootstrap (0079) with two."""

import functools
import math
import re
from pathlib import Path

import numpy as np

from ice.core.errors import InputError, reading
from ice.core.grids.polar import NORTH, SOUTH, Hemisphere
from ice.sources.concentration import maps, products
from ice.sources.concentration.maps import Codes, IceMap, Observation
from ice.sources.concentration.placement import Placement

HEADER_BYTES = 300
_KIND = "an NSIDC binary file"


def scan(path: Path) -> list[Observation]:
    """Describe the file's one map. Its size tells its product and its hemisphere."""
    with reading(path, _KIND), path.open("rb") as file:
        header, size = file.read(HEADER_BYTES), path.stat().st_size
    maps.check_not_a_page(header, path)
    hemisphere = _hemisphere(path, header, size)
    placement, cells = Placement.whole(hemisphere), math.prod(hemisphere.shape)
    expected = 2 * cells if size == 2 * cells or path.name.lower().startswith("bt_") else HEADER_BYTES + cells
    if size != expected:
        fault = f"{'is truncated: it ' if size < expected else ''}has {size:,} bytes, not {expected:,}"
        raise InputError(path, fault, f"Download the {hemisphere.adjective} 25 km file again")

    if size == 2 * cells:
        issued_as, dataset = "", "NSIDC-0079"
        read = functools.partial(_read, path, "<i2", 0, maps.BOOTSTRAP, placement)
    else:
        issued_as = header[126:150].decode("latin-1")
        dataset = "NSIDC-0081" if "nrt" in (path.name + issued_as).lower() else "NSIDC-0051"
        read = functools.partial(_read, path, "u1", HEADER_BYTES, maps.NASA_TEAM, placement)
    version = (1, 0, 0) if dataset == "NSIDC-0081" else products.version_in(path.name, issued_as)  # v2 is NetCDF
    month, day = maps.date_in(path, issued_as)
    sensor = maps.sensor_in(path.name, issued_as)
    return [Observation(path, dataset, version, month, day, read, placement=placement, sensor=sensor)]


def _hemisphere(path: Path, header: bytes, size: int) -> Hemisphere:
    """The hemisphere that the header names, or else that the size fits, or else that the name gives."""
    if named := re.search(rb"(ANT)?ARCTIC", header):
        return SOUTH if named[1] else NORTH
    for hemisphere in (NORTH, SOUTH):
        cells = math.prod(hemisphere.shape)
        if size in (2 * cells, HEADER_BYTES + cells):
            return hemisphere
    return SOUTH if path.stem.lower().endswith("_s") else NORTH


def _read(path: Path, kind: str, offset: int, codes: Codes, placement: Placement) -> IceMap:
    with reading(path, _KIND):
        return codes.decode(np.fromfile(path, kind, offset=offset).reshape(placement.hemisphere.shape), placement)
