"""The default forecaster, where some years have daily maps."""

import logging
from datetime import date

import numpy as np
import pytest
import torch

from ice.core import months
from ice.seaice import days
from ice.seaice.cube import open_cube
from ice.seaice.models import load_forecaster
from ice.seaice.models.daily_inputs import DailyInputs, training_days
from ice.seaice.models.forecaster import Prediction
from ice.seaice.nn.daily import DailyCorrection
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.synthetic.seaice import days_of, generate_record

STARTS = range(months.number(2006, 12), months.number(2007, 11))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Days in 2003-2004 to learn from, and from December 2006 to start from."""
    folder = tmp_path_factory.mktemp("from_days")
    monthly = generate_record((2001, 2007), coarsen=16).isel(y=slice(6, 22), x=slice(2, 18))
    monthly.to_netcdf(folder / "months.nc")
    days_of(monthly, "2003-01-01", "2004-12-31").to_netcdf(folder / "early.nc")
    days_of(monthly, "2006-12-01", "2007-12-31").to_netcdf(folder / "late.nc")
    settings = SeaIceSettings(
        output=folder / "out",
        workers=1,
        data={"concentration": folder / "*.nc"},
        split={"train": [2001, 2005], "validation": [2006, 2006], "test": [2007, 2007]},
        leads=4,
        forecasters="unet",
        training={"epochs": 1, "batch_size": 32, "members": 1},
        forecast={"refit": False},
    )
    seaice.prepare(settings)
    seaice.train(settings)
    return settings.output / "models/unet", open_cube(settings.output / "cube.zarr").load()


def without_days(cube):
    return Record(cube.drop_dims("day"))


def rmse(model, record, day_of, lead):
    forecasts = {start: model.forecast(record.until_day(day_of(start)), start) for start in STARTS}
    errors = [said.siconc.sel(lead=lead) - record.read("siconc", start + lead) for start, said in forecasts.items()]
    return np.sqrt(np.nanmean(np.square(errors)))


def test_the_latest_days_lower_the_error_and_later_days_lower_it_more(job):
    model, record = load_forecaster(job[0]), Record(job[1])
    assert rmse(model, record, months.last_day, 1) < 0.8 * rmse(model, without_days(job[1]), months.last_day, 1)
    early, late = (rmse(model, record, lambda at, n=n: months.last_day(at + 1).replace(day=n), 2) for n in (5, 26))
    assert late < 0.9 * early


def test_days_change_the_first_three_leads_and_the_extent_of_the_first(job):
    model = load_forecaster(job[0])
    fresh, monthly = (model.forecast(record, STARTS[5]) for record in (Record(job[1]), without_days(job[1])))
    assert [fresh.siconc[index].equals(monthly.siconc[index]) for index in range(4)] == [False, False, False, True]
    assert (fresh.extent == monthly.extent).to_numpy().tolist() == [False, True, True, True]
    assert ((fresh.siconc >= 15) == (fresh.probability >= 0.5)).all()


@pytest.mark.parametrize("leads", [1, 3])
def test_the_untrained_network_joins_the_days_so_far_to_the_monthly_forecast(job, leads):
    past = Record(job[1]).until_day(date(2007, 6, 12))
    flat = np.broadcast_to(past.read(days.ICE, past.last), (leads, *job[1].ocean.shape))
    monthly = Prediction(siconc_raw=flat, probability=np.full(flat.shape, 0.7))
    cells, inputs = DailyInputs(job[1].ocean.to_numpy(), 400_000)(past, monthly)
    with torch.no_grad():
        forecast, logit = (one[0].numpy() for one in DailyCorrection()(torch.from_numpy(inputs)[None]))

    rest = flat[0]
    if leads == 1:  # the rest of June centres 6 days after its middle, and July's is 30.5 days after
        june, july = (past.recent_mean(days.ICE, past.last + lead) for lead in (1, 2))
        rest = rest + 6 / 30.5 * ((rest + july - june).clip(0, 100) - rest)
    june = 0.4 * past.mean_of_days([date(2007, 6, day) for day in range(1, 13)]) + 0.6 * rest
    np.testing.assert_allclose(100 * forecast, np.stack([june, *flat[1:]]).reshape(leads, -1)[:, cells], atol=1e-3)
    np.testing.assert_allclose(logit[1:], np.log(0.7 / 0.3), atol=1e-4)


def test_days_that_miss_a_season_are_not_learned_from(job, caplog):
    record, starts = Record(job[1]), range(months.number(2002, 1), months.number(2004, 1))
    with caplog.at_level(logging.INFO):
        assert training_days(record, starts[:-1], seed=0) == {}
    assert "only 11 of the 12 calendar months" in caplog.text
    chosen = training_days(record, starts, seed=0)
    assert all(months.last_whole(day) == start for start, own in chosen.items() for day in own)
    assert all(months.last_day(months.number(2003, month)) in chosen[months.number(2003, month)] for month in (1, 12))
