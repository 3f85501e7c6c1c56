"""Daily maps in the cube, and what a forecast takes from them."""

from datetime import date

import numpy as np
import pytest
import xarray as xr

from ice.core import months
from ice.seaice import days
from ice.seaice.cube import open_cube
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages.seaice import prepare
from ice.synthetic.seaice import days_of, generate_record

CELL = 11, 9
MONTHLY = generate_record((2001, 2002), coarsen=16)


def record_of(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, maps in files.items():
        maps.to_netcdf(folder / f"{name}.nc")
    settings = SeaIceSettings(output=folder / "out", data={"concentration": folder / "*.nc"})
    return Record(open_cube(prepare(settings)))


def rising(first, last):
    """Days whose concentration is 20 more than twice their day of the month."""
    maps = days_of(MONTHLY, first, last)
    return maps.assign(siconc=maps.siconc.copy(data=maps.siconc * 0 + 20 + 2 * maps.time.dt.day))


def test_days_are_kept_beside_monthly_files_and_change_no_month(tmp_path):
    plain = record_of(tmp_path / "plain", monthly=MONTHLY)
    given = days_of(MONTHLY, "2002-11-01", "2003-01-01")
    record = record_of(tmp_path / "both", monthly=MONTHLY, days=given)
    assert not plain.days
    assert sorted(record.days) == list(given.time.dt.date)
    assert record.last == plain.last
    for name in ("siconc", "siconc_filled", "digest", "extent"):
        xr.testing.assert_identical(record.until(record.last).cube[name], plain.cube[name])

    day = date(2003, 1, 1)
    np.testing.assert_allclose(record.observed_day(day), given.siconc[-1], atol=0.0501)
    filled = record.read_day(day)
    assert filled.dtype == record.observed_day(day).dtype == np.float32
    assert (filled[~MONTHLY.ocean] == 0).all()
    assert (filled[given.pole_hole] > 90).all()
    mean = record.mean_of_days([date(2002, 10, 31), date(2002, 12, 31), day])
    np.testing.assert_allclose(mean[CELL], given.siconc[-2:, *CELL].mean(), atol=0.0501)
    assert record.until_day(date(2002, 10, 31)).fingerprint() == plain.until(months.number(2002, 10)).fingerprint()


def test_a_cut_record_has_exactly_the_days_up_to_its_end(tmp_path):
    given = days_of(MONTHLY, "2002-11-01", "2002-12-31")
    whole = record_of(tmp_path / "whole", monthly=MONTHLY, days=given)
    short = record_of(tmp_path / "short", monthly=MONTHLY.isel(time=slice(-1)), days=given.isel(time=slice(40)))
    past = whole.until_day(date(2002, 12, 10))
    assert past.days == short.days == past.at_start(past.last).days == past.until_day(date(2003, 1, 1)).days
    assert max(past.until(past.last).days) == date(2002, 11, 30)
    assert past.fingerprint() == short.until_day(date(2002, 12, 10)).fingerprint()
    assert past.fingerprint() != whole.until_day(date(2002, 12, 9)).fingerprint()
    for read in (past.read_day, past.observed_day):
        with pytest.raises(LookupError, match="2002-12-11"):
            read(date(2002, 12, 11))


def test_days_are_carried_over_when_more_arrive(tmp_path):
    given = days_of(MONTHLY, "2002-11-01", "2003-01-09")
    files = {"monthly": MONTHLY, "old": given.isel(time=slice(61)), "new": given.isel(time=slice(61, 64))}
    record_of(tmp_path / "grown", **files)
    grown = record_of(tmp_path / "grown", newer=given.isel(time=slice(64, None)))
    assert "1 months to read, 24 unchanged" in (tmp_path / "grown/out/ice.log").read_text()
    afresh = record_of(tmp_path / "afresh", monthly=MONTHLY, days=given)
    xr.testing.assert_identical(grown.cube.drop_vars("made_from"), afresh.cube.drop_vars("made_from"))


def test_a_day_is_judged_by_earlier_days_alone(tmp_path):
    monthly = generate_record((2001, 2002), coarsen=8).isel(y=slice(33, None))  # too far from the pole to need ice
    maps = days_of(monthly, "2002-12-01", "2002-12-08")
    cover = xr.DataArray([0, 50, 0, 5, 0, 50, 50, 50], {"time": maps.time})
    siconc = (maps.siconc * 0 + cover).assign_attrs(units="%")
    siconc[6, :6] = np.nan
    record = record_of(tmp_path, monthly=monthly, days=maps.assign(siconc=siconc))
    assert [day.day for day in sorted(record.days)] == [2, 4, 5, 6, 8]


def test_the_running_month_joins_its_days_with_the_rest(tmp_path):
    maps = rising("2002-10-20", "2002-12-31")
    maps.siconc.loc["2002-12-09", MONTHLY.y[CELL[0]], MONTHLY.x[CELL[1]]] = np.nan
    kept = maps.time.dt.day % 2 == 1
    record = record_of(tmp_path, monthly=MONTHLY, days=maps.isel(time=kept & (maps.time.dt.month != 11)))

    past = record.until_day(date(2002, 12, 8))
    assert days.latest_day(past) == date(2002, 12, 7)
    assert [day.day for day in days.recent_days(past, 5)] == [3, 5, 7]
    assert days.mean_so_far(past)[CELL] == pytest.approx(28)
    assert days.joined(past, np.full(MONTHLY.ocean.shape, 59.0))[CELL] == pytest.approx(52)
    assert days.latest_map(past)[CELL] == days.latest_map(record.until_day(date(2002, 12, 9)))[CELL] == 34

    assert days.latest_day(record.until(months.number(2002, 11))) is None
    assert days.latest_day(record.until_day(date(2002, 11, 20))) == date(2002, 10, 31)
    assert days.share_gone(record.until_day(date(2002, 11, 20))) == 0
    november, december = (float(MONTHLY.siconc[step, *CELL]) for step in (10, 11))
    assert days.normal_on(past, date(2002, 12, 16))[CELL] == pytest.approx(december)
    assert days.normal_on(past, date(2002, 11, 30))[CELL] == pytest.approx((16 * november + 14.5 * december) / 30.5)
