"""Lay the daily maps out in the cube, over (time, day, y, x), where `time` is the month and `day` is 1 to 31.

A month's days share a chunk, so a full daily record takes a thousand files and not 34,000. A cube that was built from
monthly files alone has none of these variables.
"""

import datetime

import dask.array
import numpy as np
import xarray as xr
import xxhash

from ice.core import months

FILLED, OBSERVED, DIGESTS = "daily_siconc_filled", "daily_observed", "daily_digest"
MAPS = {
    FILLED: (np.uint16, {"long_name": "each day's concentration with no holes, and 0 on land", "units": "1e-3"}),
    OBSERVED: (np.bool_, {"long_name": "cells that were observed on the day"}),
}
DAYS = range(1, 32)
_STEPS_IN_A_PERCENT = 10  # which holds every NSIDC product's values exactly


def packed(maps: dict[int, tuple[np.ndarray, np.ndarray]]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Make a month's chunks and the digests of its days, from each day's observed and filled map in percent."""
    shape = len(DAYS), *next(iter(maps.values()))[0].shape
    chunks: dict[str, np.ndarray] = {name: np.zeros(shape, kind) for name, (kind, _) in MAPS.items()}
    digests = [""] * len(DAYS)
    for day, (siconc, filled) in maps.items():
        chunks[FILLED][day - 1] = np.rint(filled * _STEPS_IN_A_PERCENT)
        chunks[OBSERVED][day - 1] = ~np.isnan(siconc)
        digests[day - 1] = xxhash.xxh3_64_hexdigest(b"".join(chunk[day - 1].data for chunk in chunks.values()))
    return chunks, digests


def in_percent(stored: np.ndarray) -> np.ndarray:
    """Turn stored concentration back into percent."""
    return np.divide(stored, _STEPS_IN_A_PERCENT, dtype=np.float32)


def with_days(cube: xr.Dataset, digests: dict[int, list[str]]) -> xr.Dataset:
    """Add the days' digests by month to a cube that is being built, and dask arrays that stand for their maps."""
    table = [digests.get(month, [""] * len(DAYS)) for month in months.from_times(cube.time).tolist()]
    cube = cube.assign_coords(day=("day", np.array(DAYS), {"long_name": "day of the month"}))
    cube[DIGESTS] = ("time", "day"), np.array(table), {"long_name": "checksum of the day's map; empty if it has none"}
    shape = len(table), len(DAYS), *cube.ocean.shape
    for name, (kind, attrs) in MAPS.items():
        cube[name] = ("time", "day", "y", "x"), dask.array.zeros(shape, dtype=kind, chunks=(1, -1, -1, -1)), attrs
    return cube


def digests_by_month(cube: xr.Dataset) -> dict[int, list[str]]:
    """Give the 31 digests of each month that has a daily map."""
    if DIGESTS not in cube:
        return {}
    rows = zip(months.from_times(cube.time).tolist(), cube[DIGESTS].to_numpy().tolist(), strict=True)
    return {month: digests for month, digests in rows if any(digests)}


def digests_by_day(cube: xr.Dataset) -> dict[datetime.date, str]:
    """Give the digest of each day that has a map, in the order of the days."""
    return {
        datetime.date(month // 12, months.calendar(month), day): digest
        for month, digests in digests_by_month(cube).items()
        for day, digest in zip(DAYS, digests, strict=True)
        if digest
    }
