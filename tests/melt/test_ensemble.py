import itertools

import numpy as np
import pytest
import xarray as xr

from ice.melt.ensemble import change_from_baseline, complete_models, summarise, trend_tests
from ice.melt.report.compare import comparison_table, paired_series
from ice.melt.uncertainty import uncertainty_terms
from ice.melt.warming import change_by_level
from ice.sources.run_table import read_run_table, run_coords

CENTURY = np.arange(2081, 2101)


def series(values, years=CENTURY):
    """From {"model experiment member": a number or a row}."""
    rows = [np.broadcast_to(np.array(value, float), len(years)) for value in values.values()]
    return xr.DataArray(rows, {**run_coords([name.split() for name in values]), "year": years}, ("run", "year"))


def test_members_are_averaged_before_models_and_short_runs_are_left_out():
    short, nearly = np.where(CENTURY < 2098, 99, np.nan), np.where(CENTURY < 2099, 10, np.nan)
    change = series({"A s 1": 1, "A s 2": 2, "A s 3": 3, "B s 1": nearly, "C s 1": short, "A t 1": 5})
    assert summarise(change).loc["s"].tolist() == [6, 4, 2, 4]
    assert np.isnan(summarise(change).model_sd["t"])
    assert summarise(change, weights={"A": 3, "B": 1, "C": 1}).loc["s"].tolist() == pytest.approx([4, 12**0.5, 2, 4])
    assert complete_models(change, (2081, 2100)) == {"A"}


def test_the_baseline_is_the_mean_of_all_historical_members_of_one_physics_and_needs_its_years():
    runs = {
        "A historical 1": [1, 3, 9],
        "A historical 2": [5, 7, 9],
        "A s 9": [np.nan, np.nan, 10],
        "B s 1": 1,
        "C historical 1": [np.nan, 3, 9],
        "A historical r1i1p3f1": [20, 20, 21],
        "A s r1i1p2f1": 1,
    }
    change = change_from_baseline(series(runs, [1997, 1998, 2050]), (1997, 1998))
    assert change.sel(year=2050).values.tolist() == [5, 5, 6, 1]


def test_the_terms_recover_planted_spreads():
    random = np.random.default_rng(0)
    models, scenarios, years = random.normal(size=30), {"s": -50, "t": 50}, np.arange(2015, 2101)
    models = 30 * (models - models.mean()) / models.std()
    runs = {
        f"M{place} {scenario} {member}": models[place] + scenarios[scenario] + random.normal(0, 8, years.size)
        for place, scenario in itertools.product(range(30), scenarios)
        for member in range(1 + place % 3)
    }
    change = series(runs, years) + xr.DataArray([-4.0, 4], {"predictor": ["tas", "prsn"]})
    terms = uncertainty_terms(change).mean()
    assert terms[["model", "scenario", "internal", "variable"]].tolist() == pytest.approx([30, 50, 8, 4], rel=0.03)
    assert terms[["runs", "model_count", "internal_count"]].tolist() == [120, 60, 40]


def test_one_value_has_no_spread():
    change = xr.concat([series({"A s 1": 1, "B s 1": 5}), series({"A s 1": 3, "B s 1": np.nan})], "predictor")
    terms = uncertainty_terms(change).iloc[0]
    assert terms[["model", "variable", "variable_count"]].tolist() == [1.5, 1, 1]
    assert terms[["scenario", "internal"]].isna().all()


def test_trends_match_scipy():
    from scipy.stats import linregress

    values = 0.3 * CENTURY + np.random.default_rng(0).normal(0, 4, 20)
    expected = linregress(CENTURY, values)
    found = trend_tests(series({"A s 1": values, "B s 1": np.where(CENTURY < 2100, 1e4, np.nan)}), (2081, 2100))
    assert found.loc["s"].tolist() == pytest.approx([expected.slope, expected.pvalue])


def test_a_trend_is_tested_over_models_and_not_on_their_smooth_mean():
    from scipy.stats import ttest_1samp

    slopes = {"A": 3.0, "B": -2.0, "C": 0.5}
    found = trend_tests(series({f"{model} s 1": slope * CENTURY for model, slope in slopes.items()}), (2081, 2100))
    assert found.loc["s"].tolist() == pytest.approx([0.5, ttest_1samp(list(slopes.values()), 0).pvalue])


def test_physics_variants_are_not_internal_variability():
    change = series({"A s r1i1p1f1": 1, "A s r2i1p1f1": 3, "A s r1i1p3f1": 50})
    assert uncertainty_terms(change).internal.iloc[0] == pytest.approx(2**0.5)


def test_change_by_warming_level():
    years = np.arange(1950, 2101)
    line = (years - 1950.0).clip(0)
    runs = {"historical": np.where(years < 2015, line, np.nan), "s": np.where(years >= 2015, line, np.nan)}
    warming = series(
        {f"{model} {name} 1": rate * row for model, rate in (("A", 0.02), ("B", 0.03)) for name, row in runs.items()},
        years,
    )
    table = change_by_level(warming * xr.where(warming.model == "A", 100, 200), warming, [2.0, 4.0, 9.0])
    assert table.models.tolist() == [2, 1, 0]
    np.testing.assert_allclose(table["mean"], [300, 800, np.nan], rtol=0.01)


def test_comparison_joins_history_to_its_scenario():
    years = np.arange(2001, 2101)
    truth = years - 2000 + np.random.default_rng(0).normal(0, 5, 100)

    def both(values):
        return series(
            {
                "A historical 1": np.where(years < 2015, values, np.nan),
                "A s 1": np.where(years >= 2015, values, np.nan),
            },
            years,
        )

    (row,) = comparison_table(paired_series(both(truth + 7), both(truth)), {"B"}).itertuples()
    assert (row.experiment, row.years, row.in_training) == ("s", 100, False)
    assert [row.correlation, row.detrended_correlation, row.rmse, row.end_bias] == pytest.approx([1, 1, 7, 7])
    assert row.end_bias_percent == pytest.approx(700 / truth[-20:].mean())


def test_real_warming_matches_the_reference(real_data):
    table = summarise(change_from_baseline(read_run_table(real_data / "melt/atlas_cmip6_global_tas.csv")))
    np.testing.assert_allclose(table["mean"], [1.55, 2.50, 3.48, 4.37], atol=0.005)
    np.testing.assert_allclose(table.model_sd, [0.51, 0.60, 0.75, 1.00], atol=0.005)


def test_real_uncertainty_matches_the_reference(real_data):
    terms = uncertainty_terms(change_from_baseline(read_run_table(real_data / "melt/cmip6_global_tas.csv.gz")))
    expected = [[0.436, 0.262, 0.126, 494], [0.775, 1.165, 0.119, 494]]
    np.testing.assert_allclose(terms.loc[[2050, 2090], ["model", "scenario", "internal", "runs"]], expected, atol=5e-4)
