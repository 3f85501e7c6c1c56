"""The baselines' calibration, and how the verifier finds a forecast's ice edge."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

from ice.core import months
from ice.seaice.cube import open_cube
from ice.seaice.models.baselines import DampedPersistence, RecentMean, Trend
from ice.seaice.models.forecaster import Prediction
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.seaice.verification.calibration import Reliability, concentration_logits
from ice.seaice.verification.hindcast import write_hindcast
from ice.seaice.verification.hindcast_maps import open_hindcast
from ice.seaice.verification.reliability import reliability_table
from ice.seaice.verification.scores import pooled
from ice.seaice.verification.validation import fit_and_validate
from ice.seaice.verification.verifier import Verifier
from ice.stages import seaice
from ice.synthetic.seaice import generate_record

RECIPE = Recipe(name="rule", kind="rule", leads=2, cutoff="2006-12", train=(2001, 2003), validation=(2004, 2006))
JUNE = months.number(2007, 6)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fair")
    generate_record((2001, 2007), coarsen=16).to_netcdf(folder / "siconc.nc")
    settings = SeaIceSettings(output=folder / "out", data={"concentration": folder / "siconc.nc"})
    return Record(open_cube(seaice.prepare(settings)).load())


def fitted(kind, record):
    return fit_and_validate(kind, RECIPE, record.until(RECIPE.last))


def errors_of(record, regions=None, **maps):
    """Score maps as a forecast of June at lead 1."""
    variables = {name: (("time", "lead", "y", "x"), values[None, None]) for name, values in maps.items()}
    forecast = xr.Dataset(variables, {"time": months.to_times([JUNE]), "lead": [1]})
    return Verifier(record, xr.DataArray(np.zeros(12)), regions or {}).errors({"theirs": forecast}, [JUNE])


def test_calibration_finds_the_edge_of_a_map_that_is_right_but_too_high(record):
    class TooHigh(DampedPersistence):
        def predict(self, past):
            truth = np.stack([record.read("siconc_filled", past.last + lead) for lead in (1, 2)])
            return Prediction(truth / 2 + 30)

    forecast = fitted(TooHigh, record).forecast(record, JUNE - 1).isel(lead=0)
    observed = record.read("siconc", JUNE)
    assert forecast.siconc.min() == 30
    clear = abs(observed - 15) > 5
    np.testing.assert_array_equal((forecast.probability >= 0.5).to_numpy()[clear], observed[clear] >= 15)


def test_calibration_leaves_the_map_and_its_extents_alone(record):
    plain = DampedPersistence.fit(RECIPE, record.until(RECIPE.last)).forecast(record, JUNE)
    calibrated = fitted(DampedPersistence, record).forecast(record, JUNE)
    assert "probability" not in plain
    xr.testing.assert_identical(calibrated[list(plain)], plain)
    assert (calibrated.probability.isnull() == plain.siconc.isnull()).all()


def test_a_baselines_validation_error_is_that_of_a_fit_without_those_years(record):
    trial = Trend.fit(RECIPE.before_validation, record.until(months.number(2003, 12)))
    start = months.number(2005, 3)
    error = trial.forecast(record, start).siconc[1] - record.read("siconc", start + 2)
    stored = fitted(Trend, record).fitted.validation_mse.sel(validation_start="2005-03-01")[1]
    assert float(stored) == pytest.approx(float((error**2).mean()), rel=1e-5)


def test_an_uncalibrated_ten_year_mean_gives_the_frequency(record):
    forecast = RecentMean.fit(RECIPE, record.until(RECIPE.last)).forecast(record, JUNE - 1)
    junes = record.cube.siconc.sel(time=[f"{year}-06-01" for year in range(2001, 2007)])
    known = junes.notnull().all("time").to_numpy()
    np.testing.assert_allclose(forecast.probability[0].to_numpy()[known], (junes >= 15).mean("time").to_numpy()[known])


def test_a_record_too_short_for_the_frequency_gives_the_map_without_a_chance(record, caplog):
    trend, recent = fitted(Trend, record), Record(record.cube.isel(time=slice(-24, None)))
    whole, short = (trend.forecast(one, record.last) for one in (record, recent))
    xr.testing.assert_identical(short, whole.drop_vars("probability"))
    assert "needs the maps from 2001-01" in caplog.text


def test_a_weak_forecast_keeps_its_share_beside_the_frequency():
    random, reliability = np.random.default_rng(0), Reliability(1)
    logits = concentration_logits(random.choice([0, 100, *range(100)], 300_000).astype(float))
    frequency = random.integers(0, 11, logits.size) / 10
    chance = 0.2 * special.expit(2 * logits - 4) + 0.8 * frequency
    reliability.add(1, logits, frequency, random.uniform(size=logits.size) < chance)
    np.testing.assert_allclose(reliability.fit(), [[2, -4, 0.2]], rtol=0.1)


def test_the_edge_is_that_of_the_chance_if_there_is_one_and_the_contour_is_scored_apart(record):
    observed, area = record.read("siconc", JUNE), record.cube.cell_area.to_numpy() / 1e6
    ice, water, left = observed >= 15, observed < 15, np.broadcast_to(record.cube.x < 0, area.shape)
    everywhere, chance = np.full_like(observed, 20), np.where(ice, np.where(left, 0.5, 0.2), 0)

    scores = pooled(errors_of(record, {"left": left}, siconc=everywhere, probability=chance), ["region"])
    assert scores.loc["all", ["iiee_over", "iiee", "iiee_contour"]].tolist() == pytest.approx(
        [0, area[ice & ~left].sum(), area[water].sum()]
    )
    assert scores.binary_accuracy["all"] == pytest.approx(1 - (ice & ~left).sum() / (ice | water).sum())
    assert scores.binary_accuracy_contour["all"] == pytest.approx(ice.sum() / (ice | water).sum())
    assert scores.loc["left", ["iiee", "extent_rmse", "iiee_contour"]].tolist() == pytest.approx(
        [0, 0, area[water & left].sum()]
    )
    plain = pooled(errors_of(record, siconc=everywhere), ["region"])
    assert plain.iiee["all"] == plain.iiee_contour["all"] == pytest.approx(area[water].sum())


def test_reliability_counts_the_cells_in_each_bin_of_chance(record):
    observed = record.read("siconc", JUNE)
    known, left = ~np.isnan(observed), np.broadcast_to(record.cube.x < 0, observed.shape)
    table = reliability_table(errors_of(record, {"left": left}, siconc=observed, probability=np.where(left, 0.27, 1)))
    expected = {
        "low": [0.25, 0.95],
        "high": [0.35, 1],
        "probability": [0.27, 1],
        "frequency": [(observed[known & side] >= 15).mean() for side in (left, ~left)],
        "cells": [(known & side).sum() for side in (left, ~left)],
    }
    pd.testing.assert_frame_equal(table[list(expected)], pd.DataFrame(expected))
    assert reliability_table(errors_of(record, siconc=observed)).empty


def test_a_hindcast_reads_the_same_through_the_netcdf_library(record, tmp_path):
    path, forecaster = tmp_path / "hindcast.nc", fitted(DampedPersistence, record)
    write_hindcast(forecaster, record, [JUNE - 1, JUNE], [JUNE, JUNE + 1], path)
    expected = xr.load_dataset(path)
    assert expected.probability[0, 1].isnull().all()  # it has no start
    said = forecaster.forecast(record, JUNE - 1).probability[1].where(~record.read("pole_hole", JUNE + 1))
    np.testing.assert_array_equal(expected.probability[1, 1], said)
    with open_hindcast(path) as ours:
        np.testing.assert_array_equal(ours.siconc[1, :, 2:9, 5], expected.siconc[1, :, 2:9, 5])
        xr.testing.assert_identical(ours.load(), expected)
