"""A generated ice record for the demo and the tests. It says nothing about the real Arctic."""

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.grids.polar import NORTH

TURN = 0.95j  # the planted signal: each month the edge's bulge keeps 95% of its size and turns by 90°


def generate_record(years: tuple[int, int], coarsen: int = 8, seed: int = 0) -> xr.Dataset:
    """A round ice pack with a season and a moving bulge, which persistence cannot follow but a network can."""
    random = np.random.default_rng(seed)
    x, y = (axis.reshape(-1, coarsen).mean(axis=1) for axis in (NORTH.x, NORTH.y))
    place = (x + 1j * y[:, None]) / 1e6  # thousands of km from the pole
    ocean = (abs(place - (-2.6 + 2.4j)) > 1.3) & (abs(place - (1.5 - 3.5j)) > 1.0)
    pole_hole = abs(place) <= abs(place).min()

    record, bulge, maps = months.of_years(years), 1 + 0j, []
    for month in record:
        bulge = TURN * bulge + 0.22 * complex(*random.normal(size=2))
        edge = 2.0 + 0.5 * np.cos(2 * np.pi * (month - 2) / 12) + 0.4 * (bulge * np.exp(-1j * np.angle(place))).real
        siconc = 104 / (1 + np.exp((abs(place) - edge) / 0.2)) - 3 + random.normal(0, 1, place.shape)
        maps.append(np.where(ocean & ~pole_hole, siconc.clip(0, 100), np.nan))
    return xr.Dataset(
        {
            "siconc": (("time", "y", "x"), np.array(maps, np.float32), {"units": "%"}),
            "pole_hole": (("time", "y", "x"), np.tile(pole_hole, (len(record), 1, 1))),
            "ocean": (("y", "x"), ocean),
        },
        {"time": months.to_times(record), "y": ("y", y, {"units": "m"}), "x": ("x", x, {"units": "m"})},
        {"title": "Generated sea-ice concentration", "generated": 1},
    )


def days_of(record: xr.Dataset, first: str, last: str, seed: int = 0) -> xr.Dataset:
    """Generate the daily maps of a generated record, from the day `first` to `last`, to save as a file beside it.

    They pass through the monthly maps in mid-month, with noise, so a month's last days tell of the next month.
    """
    days = pd.date_range(first, last)
    middles = record.time + np.timedelta64(15, "D")
    within = days.to_numpy().clip(middles[0].to_numpy(), middles[-1].to_numpy())
    siconc = record.siconc.assign_coords(time=middles).interp(time=within).assign_coords(time=days)
    noise = np.random.default_rng(seed).normal(0, 1, siconc.shape)
    siconc = siconc.copy(data=(siconc.to_numpy() + noise).clip(0, 100).astype(np.float32))
    return record.isel(time=0, drop=True).assign(siconc=siconc)


def generate_days(first: str, last: str) -> xr.Dataset:
    """Generate daily maps as NSIDC-0051 stores them, with as many land cells as it has.

    The pack's concentration is 40% on the first of each month and rises by 0.8 points a day.
    """
    days = pd.date_range(first, last)
    codes = np.zeros((len(days), NORTH.y.size, NORTH.x.size), np.uint8)
    codes[:, 180:280, 100:200] = 100 + 2 * (days.day.to_numpy()[:, None, None] - 1)
    codes[:, 233:235, 153:155] = 251
    land = np.argsort(-np.hypot(NORTH.x, NORTH.y[:, None]), axis=None, kind="stable")[:68_264]
    codes.reshape(len(days), -1)[:, land] = 254
    stored = {"scale_factor": 0.004, "_FillValue": np.uint8(255), "valid_range": np.array([0, 250], np.uint8)}
    grid = NORTH.grid()
    return xr.Dataset(
        {
            "F17_ICECON": (("time", "y", "x"), codes, {**stored, "units": "1", "grid_mapping": "crs"}),
            "crs": grid.crs.variable,
        },
        {"time": days, "y": grid.y.variable, "x": grid.x.variable},
        {"title": "Generated days", "product_version": "v2.0", "time_coverage_resolution": "P1D", "generated": 1},
    )
