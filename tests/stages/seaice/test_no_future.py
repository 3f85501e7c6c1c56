"""No forecast depends on anything after its start."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core import months
from ice.seaice import kinds
from ice.seaice.cube import daily, open_cube
from ice.seaice.days import FITTED_DAYS
from ice.seaice.models import load_forecaster
from ice.seaice.record import Record
from ice.seaice.settings import DAILY_REFERENCE, SeaIceSettings
from ice.stages import seaice
from ice.stages.seaice.hindcasts import write_hindcasts
from ice.stages.seaice.inputs import current_record
from ice.stages.workspace import claimed
from ice.synthetic.seaice import days_of, generate_record

LEADS = 3
SPLIT = {"train": [2001, 2005], "validation": [2006, 2006], "test": [2007, 2008], "refit": 1}
ALIKE = {"cnn", "convlstm", "multitask_cnn"}  # their code is that of the other networks
NEED_DAYS = {"damped_anomaly_daily"}  # test_outlook.py cuts the daily series


def hindcast(folder, altered_after):
    """Fit and hindcast every kind of forecaster, with months, days and a predictor turned over after a month."""
    folder.mkdir()
    record = generate_record((2001, 2008), coarsen=16).isel(y=slice(6, 22), x=slice(2, 18))
    later = record.time > months.to_times(altered_after)
    record.assign(siconc=record.siconc.where(~later, 100 - record.siconc)).to_netcdf(folder / "siconc.nc")
    days = days_of(record, "2005-01-01", "2008-12-31")
    days_by_then = days.time < months.to_times(altered_after + 1)
    days.assign(siconc=days.siconc.where(days_by_then, 100 - days.siconc)).to_netcdf(folder / "days.nc")
    noise = np.random.default_rng(0).normal(size=96)
    pd.DataFrame({"date": record.time, "noise": np.where(later, 5 - noise, noise)}).to_csv(
        folder / "n.csv", index=False
    )
    settings = SeaIceSettings(
        output=folder / "out",
        data={"concentration": folder / "*.nc", "predictors": folder / "n.csv"},
        split=SPLIT,
        leads=LEADS,
        window=3,
        forecasters=sorted(kinds.BUILT_IN.keys() - ALIKE - NEED_DAYS),
        training={"epochs": 1, "batch_size": 32, "precision": "float32", "members": 1},
        forecast={"refit": False},
    )
    seaice.prepare(settings)
    seaice.train(settings)
    with claimed(settings) as store:
        names = write_hindcasts(settings, current_record(settings.data, store), store)
    return {
        name: xr.load_dataset(store.path(path)).drop_vars("cell_area", errors="ignore") for name, path in names.items()
    }


def start_of(hindcasts):
    return hindcasts.time.copy(data=months.from_times(hindcasts.time)) - hindcasts.lead


def record_altered_after(cube, day):
    """The record with every later day altered, and every month that was not over by then."""
    varying = [name for name, values in cube.items() if "time" in values.dims and values.dtype.kind == "f"]
    is_over = cube.time <= months.to_times(months.last_whole(day))
    changes = {name: cube[name].where(is_over, 50 - cube[name] / 2) for name in varying}
    by_then = is_over | ((cube.time == months.to_times(months.number(day.year, day.month))) & (cube.day <= day.day))
    changes[daily.FILLED] = cube[daily.FILLED].where(by_then, 500 - cube[daily.FILLED] // 2)
    changes[daily.OBSERVED] = cube[daily.OBSERVED] | ~by_then
    return Record(cube.assign(changes))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("no_future") / "original"
    return folder / "out", hindcast(folder, months.number(2008, 12))


@pytest.mark.parametrize("last", ["2006-12", "2007-11"])  # the first cut-off, and the start before the second
def test_no_fit_has_seen_past_a_start_that_it_serves(original, tmp_path, last):
    altered = hindcast(tmp_path / "altered", months.parse(last))
    for name, before in original[1].items():
        before, after = (one.drop_vars("time_bounds") for one in (before, altered[name]))
        by_then = start_of(before) <= months.parse(last)
        assert before.extent.where(by_then).count() >= LEADS
        xr.testing.assert_equal(before.where(by_then), after.where(by_then))
        assert not before.extent.equals(after.extent), name
        assert before.extent.where(start_of(before) < months.number(2006, 12)).count() == 0


def test_each_hindcast_is_the_forecast_from_a_record_that_is_altered_after_its_start(original):
    output, hindcasts = original
    cube = open_cube(output / "cube.zarr").load()
    models = {path: load_forecaster(path) for path in output.glob("fits/*/*")}
    for start in range(months.number(2006, 12), months.number(2008, 12)):
        record = record_altered_after(cube, months.last_day(start))
        for name, stored in hindcasts.items():
            forecast = models[output / "fits" / name / f"{(start + 1) // 12 - 1}-12"].forecast(record, start)
            for lead in range(1, min(LEADS, months.number(2008, 12) - start) + 1):
                case = stored.sel(time=months.to_times(start + lead), lead=lead)
                for variable in forecast:
                    known = case[variable].notnull().to_numpy()
                    ours, theirs = forecast[variable].to_numpy()[lead - 1], case[variable].to_numpy()
                    assert known.any()
                    np.testing.assert_allclose(ours[known], theirs[known], atol=1e-3, err_msg=f"{name} {variable}")


@pytest.mark.parametrize("day", [datetime.date(2008, 3, 1), datetime.date(2008, 7, 20)])
def test_a_forecast_from_within_a_month_has_seen_that_day_and_no_later_one(original, day):
    output, hindcasts = original
    cube, start = open_cube(output / "cube.zarr").load(), months.last_whole(day)
    records = Record(cube), record_altered_after(cube, day), record_altered_after(cube, day - datetime.timedelta(1))
    using_days = set()
    for name in hindcasts:
        model = load_forecaster(output / "fits" / name / "2007-12")
        true, altered_later, altered_that_day = (model.forecast(one.until_day(day), start) for one in records)
        xr.testing.assert_equal(true, altered_later)
        if "siconc" in true and not true.siconc.equals(altered_that_day.siconc):
            using_days.add(name)
        assert (name in using_days) == (FITTED_DAYS in model.fitted.attrs), name
    assert {DAILY_REFERENCE, "unet"} <= using_days
