"""Forecasts that start from daily maps, and their scores."""

import logging
from datetime import date

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.seaice.cube import open_cube
from ice.seaice.data_settings import Data
from ice.seaice.models import load_forecaster
from ice.seaice.record import Record
from ice.seaice.settings import DAILY_REFERENCE, REFERENCE, Evaluate, Forecast, SeaIceSettings
from ice.stages import seaice
from ice.stages.seaice.start_days import START_DAY_SCORES, write_start_day_scores
from ice.stages.workspace import claimed
from ice.synthetic.seaice import days_of, generate_record


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Six years of months, with days from 2003 to 20 December 2006 but for June 2006, and a refit after 2005."""
    folder = tmp_path_factory.mktemp("daily")
    monthly = generate_record((2001, 2006), coarsen=16).isel(y=slice(6, 22), x=slice(2, 18))
    monthly.isel(time=slice(-1)).to_netcdf(folder / "months.nc")
    daily = days_of(monthly, "2003-01-01", "2006-12-20")
    daily.drop_sel(time=pd.date_range("2006-06-01", "2006-06-30")).to_netcdf(folder / "days.nc")
    settings = SeaIceSettings(
        output=folder / "out",
        data={"concentration": folder / "*.nc"},
        split={"train": [2001, 2003], "validation": [2004, 2004], "test": [2005, 2006], "refit": 1},
        leads=2,
        forecasters=[DAILY_REFERENCE, REFERENCE],
        evaluate={"start_days": [20, 10]},
        forecast={"refit": False},
    )
    seaice.prepare(settings)
    seaice.train(settings)
    return settings, Record(open_cube(settings.output / "cube.zarr"))


def fit_of(settings, name, cutoff="2005-12"):
    return load_forecaster(settings.output / "fits" / name / cutoff)


def test_the_daily_baseline_is_scored_only_on_a_record_with_days(job):
    settings, record = job
    plain = settings.model_copy(update={"forecasters": settings.forecasters[1:]})
    for last, is_scored in ((2002, False), (2003, True)):
        names = [variant.name for variant in plain.variants_on(record.until(months.number(last, 12)))]
        assert (DAILY_REFERENCE in names) == is_scored


def test_with_no_recent_day_it_is_damped_persistence(job):
    settings, record = job
    daily, monthly = (fit_of(settings, name) for name in (DAILY_REFERENCE, REFERENCE))
    for month, is_same in ((5, False), (6, True)):
        ours, theirs = (one.forecast(record, months.number(2006, month)) for one in (daily, monthly))
        assert ours[["siconc", "extent"]].equals(theirs[["siconc", "extent"]]) == is_same


def test_the_report_has_the_scores_by_start_day_and_of_dates(job):
    output = job[0].output
    seaice.evaluate(job[0])
    shown = pd.read_csv(output / "report-files/start_days.csv", index_col=["target", "forecaster"])
    scores = pd.read_csv(output / START_DAY_SCORES).set_index(["metric", "target", "forecaster"]).value.sort_index()
    assert list(shown) == ["day: 10", "day: 20", "day: last", "data"]
    expected = scores["rmse", "next_month", DAILY_REFERENCE].tolist()
    assert shown.loc["next_month", DAILY_REFERENCE].tolist()[:3] == pytest.approx(expected)
    dates = pd.read_csv(output / "date_scores.csv").query("region == 'all' and start_month == 'all'")
    assert sorted(pd.read_csv(output / "report-files/dates.csv").mae) == pytest.approx(sorted(dates.mae))


def test_errors_fall_as_the_start_gets_later(job):
    settings, record = job
    with claimed(settings) as store:
        write_start_day_scores(settings, record, store)
    table = pd.read_csv(settings.output / START_DAY_SCORES)
    scores = table.set_index(["metric", "forecaster", "target", "start_day"]).value.sort_index()
    assert set(scores["months"]) == {21}  # not June, nor the months without a whole month after them
    rmse = scores["rmse"]
    assert list(rmse[DAILY_REFERENCE, "next_month"].index) == ["10", "20", "last"]
    for target in ("this_month", "next_month"):
        assert (np.diff(rmse[DAILY_REFERENCE, target]) < 0).all()
        assert (rmse[DAILY_REFERENCE, target] < rmse[REFERENCE, target]).all()
        assert rmse[REFERENCE, target, "10"] == rmse[REFERENCE, target, "20"]

    squares = []
    for month in {*range(months.number(2005, 1), months.number(2006, 11))} - {months.number(2006, 6)}:
        fit = fit_of(settings, DAILY_REFERENCE, f"{month // 12 - 1}-12")
        forecast = fit.forecast(record.until_day(months.last_day(month).replace(day=20)), month - 1)
        squares.append((forecast.siconc[1] - record.read("siconc", month + 1)) ** 2)
    assert rmse[DAILY_REFERENCE, "next_month", "20"] == pytest.approx(np.sqrt(np.nanmean(squares)), rel=1e-4)

    with claimed(settings) as store:
        with pytest.raises(InputError, match="needs daily maps in the test years"):
            write_start_day_scores(settings, Record(record.cube.drop_dims("day")), store)
        write_start_day_scores(settings.model_copy(update={"evaluate": Evaluate()}), record, store)
    assert not (settings.output / START_DAY_SCORES).exists()


@pytest.fixture
def issue(job, monkeypatch):
    """Issues the daily baseline's forecast from a start, and returns its file. Its figures are left empty."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)

    def from_start(start, **changes):
        changes |= {"forecast": Forecast(start=start, refit=False), "forecasters": job[0].forecasters[:1]}
        return seaice.forecast(job[0].model_copy(update=changes))[0]

    return from_start


def test_forecasts_from_two_days_of_a_month_are_both_kept(job, issue):
    earlier = xr.load_dataset(issue("2006-12-10"))
    path = issue(None)
    latest = xr.load_dataset(path)
    assert path.name == f"{DAILY_REFERENCE}-2006-12.nc"
    assert (earlier.last_day_of_data, latest.last_day_of_data) == ("2006-12-10", "2006-12-20")
    assert latest.time.dt.date.values.tolist() == [date(2006, 12, 1), date(2007, 1, 1)]
    assert not latest.siconc.equals(earlier.siconc)
    xr.testing.assert_identical(xr.load_dataset(path.with_stem(f"{path.stem}-from-2006-12-10")), earlier)


def test_one_lead_from_within_a_month_is_that_month(job, issue, tmp_path, caplog):
    changes = {"output": tmp_path, "leads": 1}
    seaice.prepare(job[0].model_copy(update=changes))
    forecast = xr.load_dataset(issue(None, **changes))
    assert forecast.time.dt.date.values.tolist() == [date(2006, 12, 1)]
    assert np.isfinite(forecast.extent).all()
    assert "covers 2006-12 alone" in caplog.text


def test_days_beyond_a_month_that_is_not_whole_are_left_out_with_a_warning(job, issue, tmp_path, caplog):
    months_file = job[0].output.with_name("months.nc")
    days_of(xr.load_dataset(months_file), "2007-01-01", "2007-01-05").to_netcdf(tmp_path / "days.nc")
    changes = {"output": tmp_path / "out", "data": Data(concentration=[months_file, tmp_path / "days.nc"])}
    seaice.prepare(job[0].model_copy(update=changes))
    forecast = xr.load_dataset(issue(None, **changes))
    assert (forecast.last_day_of_data, forecast.last_daily_map) == ("2006-11-30", "none")
    assert "are not used, as 2006-12 is not whole" in caplog.text


@pytest.mark.parametrize(
    ("start", "instead", "last_day"),
    [("2006-06-12", "the map of 2006-05-31", "2006-05-31"), ("2006-06", "the monthly maps to 2006-06", "2006-06-30")],
)
def test_a_forecast_says_when_it_lacks_its_days(issue, caplog, start, instead, last_day):
    with caplog.at_level(logging.WARNING):
        assert xr.load_dataset(issue(start)).last_day_of_data == last_day
    assert f"It starts from {instead}" in caplog.text
