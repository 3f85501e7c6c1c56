"""Read ERA5 in GRIB, through ecCodes. Messages are found by their place in the file, so no index file is written."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ice.core.errors import InputError, UnreadableError, needs_extra, reading
from ice.core.grids.polar import Hemisphere
from ice.core.grids.regrid import standard_order, wrap
from ice.core.grids.space import Grid
from ice.sources.era5.fields import Field, polar_rows
from ice.sources.era5.names import short_name
from ice.sources.io.time_axis import LONGEST_MONTH, SHORTEST_MONTH, Period

_KEYS = ("cfVarName", "units", "level", "gridType", "md5GridSection", "validityDate", "validityTime")
_USE_FINER = "Use monthly means, or finer steps"
_MONTHLY_STREAMS = {"moda": Period.MONTH, "mnth": Period.HOURS}  # means of days, and means by hour of day


class _Message(NamedTuple):
    level: int
    stamp: np.datetime64
    offset: int
    preliminary: bool


def scan(path: Path, hemisphere: Hemisphere) -> list[Field]:
    found, layouts = defaultdict(list), {}
    with _opened(path) as (eccodes, file):
        while message := eccodes.codes_grib_new_from_file(file):
            name, units, level, kind, grid, date, time = (eccodes.codes_get(message, key) for key in _KEYS)
            if kind != "regular_ll":
                raise InputError(path, f"is on a '{kind}' grid", "Ask for a regular latitude-longitude grid")
            stream = eccodes.codes_get(message, "stream") if eccodes.codes_is_defined(message, "stream") else ""
            stamp = _day(date) + np.timedelta64(time // 100, "h")
            if stream in _MONTHLY_STREAMS:
                stamp = _month(eccodes.codes_get(message, "dataDate"), path)
                stamp += np.timedelta64(0 if stream == "moda" else time // 100, "h")
            if grid not in layouts:
                shape = eccodes.codes_get(message, "Nj"), eccodes.codes_get(message, "Ni")
                lat, lon = (eccodes.codes_get_array(message, key).reshape(shape) for key in ("latitudes", "longitudes"))
                layouts[grid] = lat[:, 0].copy(), lon[0].copy()
            version = eccodes.codes_get(message, "expver") if eccodes.codes_is_defined(message, "expver") else ""
            offset = int(eccodes.codes_get(message, "offset"))
            found[name, units, grid, stream].append(_Message(level, stamp, offset, version == "0005"))
            eccodes.codes_release(message)
    if not found:
        raise InputError(path, "holds no GRIB message", "Download it again")
    return [
        _field(path, hemisphere, name, units, stream, *layouts[grid], own)
        for (name, units, grid, stream), own in found.items()
    ]


def _day(date: int) -> np.datetime64:
    return np.datetime64(f"{date // 10_000}-{date // 100 % 100:02d}-{date % 100:02d}")


def _month(date: int, path: Path) -> np.datetime64:
    """The month of a monthly mean. It is dated on the first, or if it is an accumulation, on the evening before."""
    next_day = _day(date) + 1
    month = next_day.astype("datetime64[M]")
    if next_day - month > np.timedelta64(1, "D"):
        raise InputError(path, f"has a mean of several months, dated {_day(date)}", _USE_FINER)
    return month


def _field(
    path: Path,
    hemisphere: Hemisphere,
    name: str,
    units: str,
    stream: str,
    lat: np.ndarray,
    lon: np.ndarray,
    messages: list[_Message],
) -> Field:
    lowest = max(message.level for message in messages)
    messages = [message for message in messages if message.level == lowest]
    kept = np.arange(lat.size)[polar_rows(hemisphere, lat)]
    rows, columns = standard_order(lat[kept], lon)
    offsets = np.array([message.offset for message in messages])
    times = np.array([message.stamp for message in messages], "datetime64[m]")
    preliminary = frozenset(step for step, message in enumerate(messages) if message.preliminary)
    # Hourly data keep their stream when cdo averages them. A lone step may then be a mean of any length.
    is_unproven = stream not in _MONTHLY_STREAMS and len(set(times)) == 1
    return Field(
        path,
        short_name(name),
        units,
        Grid(lat[kept[rows]], wrap(lon)[columns]),
        times,
        functools.partial(_read, path, offsets, kept[rows], columns, lon.size),
        hemisphere=hemisphere,
        period=_period(times, stream, path),
        snapshots=is_unproven,
        level=lowest or None,
        is_preliminary=functools.partial(operator.contains, preliminary),
    )


def _period(times: np.ndarray, stream: str, path: Path) -> Period:
    """Find the period of the steps from their stream and their spacing. cdo's means in GRIB keep no bounds."""
    days = np.diff(np.unique(times)) / np.timedelta64(1, "D")
    if days.size and days.min() > LONGEST_MONTH:
        is_seasonal = (abs(days - 91) < 5).mean() >= 0.5
        if is_seasonal or stream not in _MONTHLY_STREAMS:
            fault = f"has steps {days.min():.0f} days or more apart, as seasonal or annual means are"
            raise InputError(path, fault, _USE_FINER)
    if stream in _MONTHLY_STREAMS:
        return _MONTHLY_STREAMS[stream]
    return Period.MONTH if days.size and days.min() >= SHORTEST_MONTH else Period.UNKNOWN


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
    except eccodes.PrematureEndOfFileError as error:
        raise UnreadableError(path, "is truncated: it ends within a GRIB message", "Download it again") from error
    except eccodes.CodesInternalError as error:
        raise UnreadableError(path, f"cannot be read as GRIB ({error})", "Download it again") from error
