from pathlib import Path

import netCDF4
import numpy as np
import pytest

from ice.core import months
from ice.core.errors import InputError
from ice.sources.io.time_axis import Period, months_in_name, read_time_axis

EDGES = np.cumsum([0, *[31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] * 3]).astype(float)  # of 2001 to 2003
BOUNDS = np.column_stack([EDGES[:-1], EDGES[1:]])
MIDDLES = BOUNDS.mean(axis=1)
JANUARY = months.number(2001, 1)
EVERY_MONTH = [(month, 1) for month in range(36)]
SUMMERS = [(5, 3), (17, 3), (29, 3)]


def decode(times, bounds=None, units="days since 2001-01-01", calendar="standard", bounds_units=None, **clues):
    with netCDF4.Dataset("axis.nc", "w", diskless=True) as file:
        file.createDimension("time", len(times))
        file.createDimension("bnds", 2)
        time = file.createVariable("time", "f8", "time")
        time[:] = times
        time.setncatts({"units": units, "calendar": calendar})
        if bounds is not None:
            time.bounds = "edges"
            file.createVariable("edges", "f8", ("time", "bnds"))[:] = bounds
            file["edges"].setncatts({"units": bounds_units} if bounds_units else {})
        return read_time_axis(file, time, Path("axis.nc"), **clues)


def covered(axis):
    """Each step's first month, counted from January 2001, and its number of months."""
    return list(zip((axis.months - JANUARY).tolist(), axis.month_counts.tolist(), strict=True))


def spoilt(step, side, value):
    bounds = BOUNDS.copy()
    bounds[step, side] = value
    return bounds


MONTHLY = {
    "as issued": {"times": MIDDLES, "bounds": BOUNDS},
    "no bounds": {"times": MIDDLES},
    "dated on the first": {"times": EDGES[:-1]},
    "dated at the end": {"times": EDGES[1:], "bounds": BOUNDS},
    "CESM without bounds": {"times": EDGES[1:], "stamps_ends": True},
    "the name shows end dates": {"times": EDGES[1:], "named": (JANUARY, JANUARY + 35)},
    "CESM with mended dates": {"times": EDGES[:-1], "stamps_ends": True, "named": (JANUARY, JANUARY + 35)},
    "bounds in other units": {
        "times": MIDDLES,
        "bounds": 24 * (BOUNDS + 366),
        "bounds_units": "hours since 2000-01-01",
    },
    "stale bounds, and the name agrees": {"times": MIDDLES, "bounds": BOUNDS + 9000, "named": (JANUARY, JANUARY + 35)},
    "empty bounds": {"times": MIDDLES, "bounds": np.column_stack([MIDDLES, MIDDLES])},
    "guessed bounds": {"times": EDGES[:-1], "bounds": EDGES[:-1, None] + [-15, 15]},
    "narrow bounds": {"times": MIDDLES, "bounds": MIDDLES[:, None] + [-10, 10]},
    "named by its end dates": {"times": EDGES[1:], "bounds": BOUNDS, "named": (JANUARY + 1, JANUARY + 36)},
    "CESM named by its dates": {"times": EDGES[1:], "stamps_ends": True, "named": (JANUARY + 1, JANUARY + 36)},
    "nanoseconds": {"times": MIDDLES * 86_400e9, "units": "nanoseconds since 2001-01-01"},
    "a bound ten days early": {"times": MIDDLES, "bounds": spoilt(18, 1, EDGES[19] - 10)},
    "a huge bound": {"times": MIDDLES, "bounds": spoilt(18, 1, 1e15)},
    "a faulty date": {"times": np.where(np.arange(36) == 18, 0, MIDDLES), "bounds": BOUNDS},
    "a bound of zero": {"times": MIDDLES, "bounds": spoilt(18, 0, 0)},
    "a reversed bound": {"times": MIDDLES, "bounds": spoilt(18, 1, 0)},
    "a bound a month late": {"times": MIDDLES, "bounds": spoilt(18, 1, EDGES[20])},
    "a missing bound, dated at the end": {"times": EDGES[1:], "bounds": spoilt(6, 1, np.nan)},
    "months since": {"times": np.arange(36), "units": "months since 2001-1-15 00:00:00"},
    "months since the 31st": {"times": np.arange(36), "units": "months since 2001-01-31"},
    "half months since": {"times": np.arange(36) + 12.5, "units": "months since 2000-01-01", "calendar": "360"},
    "years since": {"times": np.arange(36) / 12, "units": "years since 2001-01-01"},
    "digits": {"times": [20010116.5 + k // 12 * 10_000 + k % 12 * 100 for k in range(36)], "units": "day as %Y%m%d.%f"},
}


@pytest.mark.parametrize("case", MONTHLY)
def test_monthly_means_however_they_are_dated(case):
    axis = decode(**MONTHLY[case])
    assert (axis.period, covered(axis)) == (Period.MONTH, EVERY_MONTH)
    assert axis.lengths[1] == (30 if "half" in case else 28)


@pytest.mark.parametrize(
    ("times", "bounds"),
    [
        (MIDDLES[6::12], np.column_stack([EDGES[5::12], EDGES[8::12]])),
        (MIDDLES[6::12], np.column_stack([EDGES[5::12], EDGES[8::12] - 1])),
        (MIDDLES[6::12], np.column_stack([MIDDLES[5::12], MIDDLES[7::12]])),
        (EDGES[6::12], np.column_stack([EDGES[5::12], EDGES[7::12]])),
    ],
    ids=["of months with bounds", "of days", "of months dated in the middle", "of months dated on the first"],
)
def test_cdos_summer_means(times, bounds):
    axis = decode(times, bounds)
    assert (axis.period, covered(axis), axis.lengths[0]) == (Period.SEASON, SUMMERS, 92)


def test_longer_and_shorter_means_count_as_what_they_are():
    years = np.column_stack([EDGES[:-1:12], EDGES[12::12]])
    assert covered(decode(years.mean(axis=1), years)) == [(0, 12), (12, 12), (24, 12)]
    assert covered(decode([181.5, 546.5], [[151, 212], [516, 577]])) == [(5, 2), (17, 2)]
    assert covered(decode([*MIDDLES[:12], 547.5], [*BOUNDS[:12], years[1]]))[-2:] == [(11, 1), (12, 12)]
    assert covered(decode([15, 44.5, 68.5], [[0, 30], [31, 58], [59, 78]])) == [(0, 1), (1, 1), (2, 0)]
    assert covered(decode([15, 31], [[0, 30], [31, 31]])) == [(0, 1), (1, 0)]
    assert covered(decode([28, 44.5, 59], [[26, 30], [31, 58], [59, 59]])) == [(0, 0), (1, 1), (2, 0)]
    assert covered(decode(EDGES[2:-1:3]))[:2] == [(2, 3), (5, 3)]


def test_a_products_period_counts_only_where_the_axis_is_silent():
    assert decode(EDGES[8::12]).period is Period.YEAR
    assert covered(decode(EDGES[8::12], assumed=Period.MONTH)) == [(8, 1), (20, 1), (32, 1)]
    assert decode([3]).period is Period.UNKNOWN
    assert decode([3], assumed=Period.DAY).days_of_month.tolist() == [4]
    assert decode(EDGES, assumed=Period.DAY).period is Period.MONTH


def test_days_and_hours():
    hours = decode(np.arange(800), units="hours since 2001-01-01")
    assert hours.period is Period.HOURS
    np.testing.assert_array_equal(hours.times, np.datetime64("2001-01-01T00") + np.arange(800).astype("m8[h]"))
    ends = np.arange(1.0, 40)
    days = decode(ends, ends[:, None] + [-1, 0])
    assert (days.period, days.days_of_month[[0, 30, 31]].tolist()) == (Period.DAY, [1, 31, 1])
    of_hours = decode([11.5, 35.5], [[0, 23], [24, 47]], "hours since 2001-01-01")
    assert (of_hours.period, of_hours.averaged_from, of_hours.lengths[0]) == (Period.DAY, Period.HOURS, 1)
    assert decode([371.5], [[0, 743]], "hours since 2001-01-01").averaged_from is Period.HOURS
    assert decode([15], [[0, 30]]).averaged_from is Period.DAY
    assert decode([15.5], [[0, 31]]).averaged_from is None


def test_a_repeated_stretch_is_decoded_as_it_lies():
    steps = [*range(36), *range(25, 36)]
    assert covered(decode(MIDDLES[steps], BOUNDS[steps])) == [(step, 1) for step in steps]


@pytest.mark.parametrize(
    ("axis", "cause"),
    [
        ({"times": MIDDLES[1:-1], "bounds": np.column_stack([EDGES[:-3], EDGES[3:]])}, "running mean"),
        ({"times": MIDDLES, "bounds": BOUNDS + 365}, "do not enclose its dates"),
        (
            {"times": MIDDLES, "bounds": BOUNDS, "named": (JANUARY + 12, JANUARY + 47)},
            "its name says 2002-01 to 2004-12",
        ),
        ({"times": MIDDLES + 365 * 30, "bounds": BOUNDS + 365 * 30}, "months of its calendar, 'standard'"),
        ({"times": MIDDLES, "units": "steps"}, "in 'steps' that cannot be decoded"),
        ({"times": MIDDLES * 1e9}, "cannot be decoded"),
        ({"times": [1, np.nan]}, "no date"),
        ({"times": EDGES[:-1], "stamps_ends": True}, "may be the ends of months"),
        ({"times": EDGES[1:], "stamps_ends": None}, "may be the ends of months"),
    ],
)
def test_a_contradiction_is_refused_with_its_cause(axis, cause):
    with pytest.raises(InputError, match=f"axis.nc: .*{cause}"):
        decode(**axis)


def test_dates_in_names():
    for name in ("a_200101-200312.nc", "a.20010101-20031231.nc", "a_2001-2003_jja.nc"):
        assert months_in_name(name) == (JANUARY, JANUARY + 35)
    for name in ("a.h0.2001-01.nc", "LE2-1001.001.nc", "2001-01-2003-12.nc", "NSIDC-0051-200101.nc"):
        assert months_in_name(name) is None
