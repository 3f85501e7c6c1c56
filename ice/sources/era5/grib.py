"""ERA5 in GRIB, through ecCodes. Messages are found by their place in the file, so no index file is written."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ice.core.errors import InputError, UnreadableError, needs_extra, reading
from ice.core.grids.regrid import standard_order, wrap
from ice.core.grids.space import Grid
from ice.sources.era5.fields import Field, northern_rows

_KEYS = ("cfVarName", "units", "level", "gridType", "md5GridSection", "validityDate", "validityTime")


def scan(path: Path) -> list[Field]:
    found, layouts = defaultdict(list), {}
    with _opened(path) as (eccodes, file):
        while message := eccodes.codes_grib_new_from_file(file):
            name, units, level, kind, grid, date, time = (eccodes.codes_get(message, key) for key in _KEYS)
            if kind != "regular_ll":
                raise InputError(path, f"is on a '{kind}' grid", "Ask for a regular latitude-longitude grid")
            if eccodes.codes_is_defined(message, "stream") and eccodes.codes_get(message, "stream") == "moda":
                date, time = eccodes.codes_get(message, "dataDate"), 0  # a monthly mean is dated by its start
            if grid not in layouts:
                shape = eccodes.codes_get(message, "Nj"), eccodes.codes_get(message, "Ni")
                lat, lon = (eccodes.codes_get_array(message, key).reshape(shape) for key in ("latitudes", "longitudes"))
                layouts[grid] = lat[:, 0].copy(), lon[0].copy()
            stamp = f"{date // 10_000}-{date // 100 % 100:02d}-{date % 100:02d}T{time // 100:02d}"
            found[name, units, grid].append((level, stamp, int(eccodes.codes_get(message, "offset"))))
            eccodes.codes_release(message)
    if not found:
        raise InputError(path, "holds no GRIB message", "Download it again")
    return [_field(path, name, units, *layouts[grid], messages) for (name, units, grid), messages in found.items()]


def _field(
    path: Path, name: str, units: str, lat: np.ndarray, lon: np.ndarray, messages: list[tuple[int, str, int]]
) -> Field:
    lowest = max(level for level, _, _ in messages)
    stamps, offsets = zip(*((stamp, offset) for level, stamp, offset in messages if level == lowest), strict=True)
    kept = np.arange(lat.size)[northern_rows(lat)]
    rows, columns = standard_order(lat[kept], lon)
    read = functools.partial(_read, path, np.array(offsets), kept[rows], columns, lon.size)
    return Field(path, name, units, Grid(lat[kept[rows]], wrap(lon)[columns]), np.array(stamps, "datetime64[m]"), read)


def _read(
    path: Path, offsets: np.ndarray, rows: np.ndarray, columns: np.ndarray, width: int, steps: Sequence[int]
) -> Iterator[np.ndarray]:
    for step in steps:
        with _opened(path) as (eccodes, file):
            file.seek(offsets[step])
            message = eccodes.codes_grib_new_from_file(file)
            eccodes.codes_set(message, "missingValue", 1e30)
            values = eccodes.codes_get_values(message).reshape(-1, width)[np.ix_(rows, columns)]
            eccodes.codes_release(message)
        yield np.where(values == 1e30, np.nan, values)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, BinaryIO]]:
    with needs_extra("grib", path):
        import eccodes
    try:
        with reading(path, "GRIB"), path.open("rb", buffering=0) as file:
            yield eccodes, file
    except eccodes.CodesInternalError as error:
        raise UnreadableError(path, f"cannot be read as GRIB ({error})", "Download it again") from error
