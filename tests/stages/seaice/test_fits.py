"""Refits, ensembles, variants and the issued forecast, which are all lists of fits."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.seaice import kinds
from ice.seaice.cube import open_cube
from ice.seaice.models import load_forecaster
from ice.seaice.models.baselines import Trend
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.seaice.split import Split
from ice.stages import seaice

REFITTED = {"train": [2001, 2004], "validation": [2005, 2005], "test": [2006, 2008], "refit": 1}


def prepared(path, *overrides):
    settings = SeaIceSettings.load(path, overrides)
    seaice.prepare(settings)
    return settings


def fits(settings):
    """When each fit was written."""
    folder = settings.output / "fits"
    return {str(path.parent.relative_to(folder)): path.stat().st_mtime_ns for path in folder.glob("*/*/*/fitted.nc")}


def september_line(record, last_year, year):
    """Each cell's line through the Septembers up to `last_year`, read at `year`."""
    past = record.siconc.sel(time=(record.time.dt.month == 9) & (record.time.dt.year <= last_year))
    line = past.assign_coords(time=past.time.dt.year).polyfit("time", 1).polyfit_coefficients
    return xr.polyval(xr.DataArray(year), line).clip(0, 100)


def test_the_split_slides_and_keeps_its_first_year():
    split = Split(train=(1979, 1994), validation=(1995, 2000), test=(2001, 2016), refit=5)
    cutoffs = split.cutoffs(months.number(2013, 4))
    assert list(map(months.label, cutoffs)) == ["2000-12", "2005-12", "2010-12"]
    assert split.slid(cutoffs[1]) == ((1979, 1999), (2000, 2005))
    assert split.slid(months.number(2017, 5)) == ((1979, 2010), (2011, 2017))


def test_each_start_uses_the_latest_fit_that_ends_by_then(seaice_file, generated_record):
    settings = SeaIceSettings.load(seaice_file(split=REFITTED, forecasters=["trend"], leads=10))
    _, (issued,) = seaice.run(settings)
    hindcast = xr.load_dataset(settings.output / "hindcasts/trend.nc")
    for lead, last_year in ((1, 2007), (9, 2007), (10, 2006)):
        case = hindcast.sel(time="2008-09-01", lead=lead)
        np.testing.assert_allclose(case.siconc, september_line(generated_record, last_year, 2008), atol=1e-3)
        assert case.fitted_to == last_year
    assert hindcast.extent.sel(lead=10).isnull().values.tolist() == [True] * 9 + [False] * 27
    assert hindcast.fitted_years == "2001-2005, 2001-2006, 2001-2007"
    assert (hindcast.last_day_of_data, hindcast.attrs["product"], hindcast.seed) == ("2008-11-30", "gridded", "none")
    assert hindcast.cell_area.dims == ("y", "x")

    forecast = xr.load_dataset(issued)
    assert (forecast.fitted_years, forecast.last_day_of_data) == ("2001-2008", "2008-12-31")
    observed_sea = forecast.siconc[8].where(forecast.surface_type[8] == 0)
    np.testing.assert_allclose(observed_sea, september_line(generated_record, 2008, 2009), atol=1e-3)


def test_adding_a_year_a_seed_or_a_variant_fits_only_that(seaice_file):
    path = seaice_file(split=REFITTED | {"test": [2006, 2006]}, forecasters=["cnn"], forecast={"refit": False})
    overrides, before = ["training.epochs=1"], {}

    def newly_fitted(*more):
        overrides.extend(more)
        settings = prepared(path, *overrides)
        seaice.train(settings)
        new = {name for name, time in fits(settings).items() if before.get(name) != time and "cnn" in name}
        before.update(fits(settings))
        return new

    assert newly_fitted() == {"cnn/2005-12/seed0"}
    assert newly_fitted("training.members=2") == {"cnn/2005-12/seed1"}
    variant = "{name: slow_cnn, kind: cnn, training: {members: 1, learning_rate: 1e-9}}"
    assert newly_fitted(f"forecasters=[{variant}, cnn]") == {"slow_cnn/2005-12/seed0"}
    ranks = pd.read_csv(path.parent / "out/validation.csv")
    assert ranks.forecaster[:2].tolist() == ["cnn", "slow_cnn"]
    assert newly_fitted("split.test=2006-2007") == {"cnn/2006-12/seed0", "cnn/2006-12/seed1", "slow_cnn/2006-12/seed0"}
    pd.testing.assert_frame_equal(pd.read_csv(path.parent / "out/validation.csv"), ranks)


def test_an_ensemble_is_the_mean_of_its_seeds(seaice_file):
    settings = prepared(seaice_file(leads=2), "training.members=2", "training.seed=9", "forecast.refit=false")
    folder = seaice.train(settings)[0]
    record = Record(open_cube(settings.output / "cube.zarr"))
    ensemble, *members = (load_forecaster(folder / name) for name in ("", "seed9", "seed10"))
    mean, first, second = (model.forecast(record, record.last) for model in (ensemble, *members))
    assert not np.allclose(first.extent, second.extent)
    for name in ("extent", "siconc_raw"):
        np.testing.assert_allclose(mean[name], (first[name] + second[name]) / 2, atol=1e-4)
    errors = [member.fitted.validation_error for member in members]
    np.testing.assert_allclose(ensemble.fitted.validation_error, sum(errors) / 2)
    forecast = xr.load_dataset(seaice.forecast(settings)[0])
    assert forecast.seed == "9 10"
    np.testing.assert_array_equal(forecast.extent_high, mean.extent_high)


def test_a_baselines_interval_comes_from_years_that_it_was_not_fitted_on(seaice_file):
    settings = prepared(seaice_file(forecasters=["climatology"]))
    fitted = load_forecaster(seaice.train(settings)[0]).fitted
    extent = open_cube(settings.output / "cube.zarr").extent.to_numpy().reshape(8, 12)
    np.testing.assert_allclose(fitted.validation_error[:, 0], extent[:5].mean(0) - extent[5], atol=1e-4)


def test_one_failed_fit_does_not_lose_the_others(seaice_file, monkeypatch):
    settings, fit = prepared(seaice_file(split=REFITTED, forecasters=["trend"])), Trend.fit

    def fail_once(recipe, past):
        return 1 / 0 if recipe.validation == (2006, 2006) else fit(recipe, past)

    monkeypatch.setattr(Trend, "fit", fail_once)
    with pytest.raises(ZeroDivisionError):
        seaice.train(settings)
    monkeypatch.undo()
    before = fits(settings)
    seaice.train(settings)
    assert set(fits(settings).items() - before.items()) == {
        ("trend/2006-12/seed0", fits(settings)["trend/2006-12/seed0"])
    }


@pytest.mark.parametrize(("start", "last_day"), [("2005-05", "2005-05-31"), ("2005-06-19", "2005-05-31")])
def test_a_forecast_from_an_earlier_start_has_seen_nothing_later(seaice_file, generated_record, start, last_day):
    options = {"forecasters": ["trend"], "leads": 4, "forecast": {"start": start}}
    forecast = xr.load_dataset(seaice.forecast(prepared(seaice_file(**options)))[0])
    assert (forecast.last_day_of_data, forecast.fit_cutoff) == (last_day, "2005-05")
    seen = forecast.siconc[3].where(~generated_record.pole_hole[0].values)
    np.testing.assert_allclose(seen, september_line(generated_record, 2004, 2005), atol=1e-3)


def test_a_copied_model_must_be_what_the_settings_ask_for(seaice_file, generated_record):
    trend = seaice.train(prepared(seaice_file("source", forecasters=["trend"])))[0]
    path = seaice_file(split=None, forecasters=["trend"])
    for name in ("trend", "unet"):
        shutil.copytree(trend, path.parent / "out/models" / name)
    assert seaice.forecast(prepared(path))[0].name == "trend-2009-01.nc"
    for override, message in {
        "leads=6": "forecasts 1 month ahead, and the settings ask for 6",
        "forecast.start=2005-05": "fitted on data up to 2006-12, which is later than the start",
        "forecasters=unet": "holds a model of trend, not of unet",
    }.items():
        with pytest.raises(InputError, match=message):
            seaice.forecast(SeaIceSettings.load(path, [override]))

    other = seaice_file(record=generated_record.assign_attrs(product="NSIDC-0079 v4"), split=None, forecasters="trend")
    with pytest.raises(InputError, match="not known to be intercalibrated"):
        seaice.forecast(prepared(other, "forecast.start=2008-06"))


def test_a_removed_forecaster_leaves_no_result_and_comes_back_without_a_fit(seaice_file):
    path = seaice_file(forecasters=["trend", "recent_mean"])
    settings = SeaIceSettings.load(path)
    seaice.run(settings)
    before = fits(settings)
    seaice.run(SeaIceSettings.load(path, ["forecasters=recent_mean"]))
    assert list(settings.output.glob("*/trend*")) == [settings.output / "fits/trend"]
    seaice.train(settings)
    assert fits(settings) == before


def test_the_table_of_kinds_agrees_with_their_classes():
    assert {kind for kind in kinds.BUILT_IN if kinds.forecaster_class(kind).is_network} == set(kinds.NETWORKS)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("[{name: trend, kind: unet}]", "is a built-in forecaster"),
        ("[{name: ../up, kind: unet}]", "labels files"),
        ("[{name: a, kind: unet}, {name: a, kind: cnn}]", "two entries are called 'a'"),
        ("[{name: a, kind: trend, training: {epochs: 2}}]", "trend takes no training"),
        ("[{name: a, kind: unet, training: {epoch: 2}}]", "did you mean 'epochs'"),
        ("[{training: {epochs: 2}}]", "give each entry a kind"),
    ],
)
def test_a_faulty_variant_is_named(seaice_file, entries, message):
    with pytest.raises(InputError, match=message):
        SeaIceSettings.load(seaice_file(), [f"forecasters={entries}"])


def test_yearly_refits_give_the_real_trend_its_published_september_error(tmp_path, real_data):
    """The maps are thinned, since the stated extent comes from the Index alone."""
    data = {"concentration": real_data / "seaice/nsidc0051", "extent_index": real_data / "seaice/index"}
    split = {"train": [1979, 1994], "validation": [1995, 2000], "test": [2001, 2016], "refit": 1}
    settings = SeaIceSettings(output=tmp_path, data=data, split=split, forecasters="trend", leads=6)
    record = Record(open_cube(seaice.prepare(settings)).isel(y=slice(None, None, 32), x=slice(None, None, 32)).load())
    errors = []
    for cutoff in settings.split.cutoffs(record.last):
        trend = Trend.fit(settings.recipes(settings.forecasters[0], cutoff)[0], record.until(cutoff))
        errors.append(trend.forecast(record, cutoff + 3).extent[5] - record.read("extent", cutoff + 9))
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(0.70, abs=0.01)
