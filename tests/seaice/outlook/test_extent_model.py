import dataclasses
import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ice.core import months
from ice.core.grids.polar import NORTH, SOUTH
from ice.seaice.agreement import with_edge_at, with_expected_extent
from ice.seaice.outlook import references
from ice.seaice.outlook.backtest import half_width
from ice.seaice.outlook.cases import Cases
from ice.seaice.outlook.regression import Term, estimate_extent, posterior_mean
from ice.seaice.series import Series, by_month_end
from ice.seaice.verification.extent_scores import extent_scores
from tests.series_files import generated_seas

SEPTEMBER = months.number(2019, 9)
MAY_31 = datetime.date(2019, 5, 31)


@pytest.fixture(scope="module")
def series():
    extent, area = generated_seas()
    extent = extent.assign(**{NORTH.whole: extent.sum(axis=1)})
    volume = area.sum(axis=1).resample("ME").mean().to_frame("volume")
    return Series(extent.resample("ME").mean(), extent, area, volume)


def cases(series, start=MAY_31, target=SEPTEMBER):
    return Cases(series, series, NORTH.whole, start, target)


def test_an_antarctic_area_says_less_about_a_distant_month(series):
    def response(hemisphere):
        extent = series.extent.rename(columns={NORTH.whole: hemisphere.whole})
        more = series.daily_area.copy()
        more.loc["2019-05-31"] += 0.05
        both = (Series(extent, daily_area=area) for area in (series.daily_area, more))
        before, after = (estimate_extent(Cases(one, one, one.whole, MAY_31, SEPTEMBER)).extent for one in both)
        return after - before

    assert response(SOUTH) < 0.8 * response(NORTH)


def test_the_posterior_mean_is_ridge_regression_towards_the_prior():
    random = np.random.default_rng(0)
    inputs, observed = random.normal(size=(13, 2)), random.normal(size=12)
    means, spreads, noise = np.array([0.7, -0.2]), np.array([0.3, 2.0]), 0.5
    centred = inputs - inputs[:-1].mean(axis=0)
    precision = np.diag(noise / spreads**2)
    slopes = np.linalg.solve(centred[:-1].T @ centred[:-1] + precision, centred[:-1].T @ observed + precision @ means)
    terms = list(map(Term, inputs.T, means, spreads))
    found = posterior_mean(observed, terms, np.zeros((13, 13)), np.array([noise]))
    assert found == pytest.approx(observed.mean() + centred[-1] @ slopes, abs=1e-6)


def test_the_monthly_reference_is_a_regression_on_the_year_and_the_last_month(series):
    extent = series.extent[NORTH.whole]
    may, september = (extent[extent.index.month == month].to_numpy() for month in (5, 9))
    design = np.column_stack([np.ones(12), np.arange(12), may])
    expected = design[-1] @ np.linalg.lstsq(design[:-1], september[:-1])[0]
    assert references.damped_anomaly(cases(series)).extent == pytest.approx(expected)


def test_volume_is_used_from_ten_days_after_its_month(series):
    last_days = [estimate_extent(cases(series, datetime.date(2019, 6, day))).inputs["volume"] for day in (9, 10)]
    assert list(map(str, last_days)) == ["2019-04-30", "2019-05-31"]


def test_an_input_that_ends_early_is_as_early_in_the_fit_or_is_left_out(series):
    late = cases(dataclasses.replace(series, daily_extent=series.daily_extent[:"2019-05-28"])).daily_extent()
    extent = series.daily_extent[NORTH.whole]
    np.testing.assert_array_equal(late.extent.values, extent[extent.index.strftime("%m-%d") == "05-28"])
    stale = dataclasses.replace(series, volume=series.volume[:"2018-12-31"])
    without = dataclasses.replace(series, volume=series.volume[:0])
    assert estimate_extent(cases(stale)) == estimate_extent(cases(without)) != estimate_extent(cases(series))


def test_a_start_within_the_month_counts_its_days_so_far(series):
    forecast = estimate_extent(cases(series, datetime.date(2019, 9, 29))).extent
    assert forecast == pytest.approx(series.extent[NORTH.whole]["2019-09-30"], abs=0.003)


def test_a_users_predictor_is_found_although_it_starts_late():
    random = np.random.default_rng(0)
    numbers = np.array(months.of_years((1980, 2019)))
    signal = random.normal(size=len(numbers))
    extent = by_month_end(pd.DataFrame({NORTH.whole: 8 + np.roll(signal, 4)}, numbers))
    predictors = by_month_end(pd.DataFrame({"signal": signal, "constant": 3.0}, numbers))["1985":]

    def rmse(series):
        targets = range(months.number(2017, 1), months.number(2019, 12))
        found = [estimate_extent(cases(series, months.last_day(target - 4), target)).extent for target in targets]
        return np.sqrt(np.mean((found - extent[NORTH.whole]["2017":"2019-11"]) ** 2))

    assert rmse(Series(extent, predictors=predictors)) < 0.4 * rmse(Series(extent))


def test_intervals_reach_their_coverage():
    errors = np.random.default_rng(0).normal(size=4000)
    covered = [abs(errors[end]) <= half_width(errors[end - 5 : end].tolist()) for end in range(5, len(errors))]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


def test_detrended_scores_take_a_line_from_each_side():
    random = np.random.default_rng(0)
    year, shared = np.arange(2001, 2021), random.normal(size=20)
    table = pd.DataFrame({"name": "a", "year": year, "covered": year % 4 > 0})
    table = table.assign(extent=shared + random.normal(size=20) - 0.3 * year, observed=shared + 0.1 * year)
    forecast, observed = (
        table[side] - np.polyval(np.polyfit(year, table[side], 1), year) for side in ("extent", "observed")
    )
    row = extent_scores(table, ["name"]).iloc[0]
    assert row.rmse_detrended == pytest.approx(np.sqrt(np.mean((forecast - observed) ** 2)))
    assert row.acc_detrended == pytest.approx(stats.pearsonr(forecast, observed).statistic)
    assert (row.coverage, row.years) == (0.75, 20)


@pytest.mark.parametrize("extent", [0.1, 0.45])
def test_a_map_is_moved_to_an_extent_and_keeps_its_order(extent):
    random = np.random.default_rng(0)
    chance, area = random.uniform(size=(30, 40)).astype(np.float32), random.uniform(300, 700, (30, 40))
    edged, expected = (move(chance, area, extent) for move in (with_edge_at, with_expected_extent))
    assert area[edged >= 0.5].sum() / 1e6 == pytest.approx(extent, abs=700 / 1e6)
    assert (area * expected).sum() / 1e6 == pytest.approx(extent, abs=1e-4)
    for moved in (edged, expected):
        assert (np.diff(moved.ravel()[chance.ravel().argsort()]) >= 0).all()
