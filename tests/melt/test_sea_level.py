import numpy as np
import pytest
from scipy import stats

from ice.melt import sea_level
from ice.melt.emulator.error import ErrorModel
from ice.melt.quantities import Quantity
from tests.melt.test_ensemble import series

YEARS = np.arange(2006, 2101)


def test_the_sum_starts_in_2015_and_bridges_only_short_gaps():
    gaps = {"A": [], "B": [2015, 2050, 2051], "C": [2050, 2051, 2052], "D": range(2030)}
    rates = series({f"{model} s 1": np.where(np.isin(YEARS, gap), np.nan, 725) for model, gap in gaps.items()}, YEARS)
    found = sea_level.in_millimetres(rates).sel(year=[2014, 2049, 2100])
    np.testing.assert_allclose(found, [[np.nan, 70, 172], [np.nan, 70, 172], [np.nan, 70, np.nan], [np.nan] * 3])


def test_a_persistent_error_does_not_average_away():
    nothing, error = (series({"A s 1": value}, YEARS) for value in (0, 362.5))
    assert sea_level.error_in_millimetres(error, nothing)[0, -1] == pytest.approx(86)
    assert sea_level.error_in_millimetres(nothing, error)[0, -1] == pytest.approx(86**0.5)


def test_percentiles_share_a_models_weight_among_its_members():
    values = series({"A s 1": 0, "A s 2": 10, "B s 1": 40, "B t 1": 7}, [2100])
    errors = series({"A s 1": 5, "A s 2": 5, "B s 1": 20, "B t 1": 2}, [2100])
    found = sea_level.percentiles(values, errors, {"A": 3, "B": 1}).set_index("experiment").drop(columns="year")
    levels = list(sea_level.PERCENTILES.values())
    np.testing.assert_allclose(found.loc["t"], stats.norm(7, 2).ppf(levels), atol=1e-5)
    below = stats.norm([0, 10, 40], [5, 5, 20]).cdf(found.loc["s"].to_numpy()[:, None]) @ [3 / 8, 3 / 8, 1 / 4]
    np.testing.assert_allclose(below, levels, atol=1e-6)


def test_the_error_model_recovers_planted_errors():
    random, runs = np.random.default_rng(0), np.repeat(np.arange(400), 30)
    signal = np.tile(np.linspace(0, 1000, 30), 400)
    errors = (10 + 0.1 * signal) * random.normal(size=400)[runs] + (30 + 0.05 * signal) * random.normal(size=len(runs))
    assert list(vars(ErrorModel.fit(errors, signal, runs)).values()) == pytest.approx([10, 0.1, 30, 0.05], rel=0.15)


@pytest.mark.parametrize(
    ("column", "words", "kind"),
    [
        ("runoff_gt", "runoff", "runoff"),
        ("SMB_(Gt/yr)", "surface mass balance", "surface mass balance"),
        ("gris_mass_loss_gt_yr", "gris mass loss", "mass loss"),
        ("surface_mass_balance", "surface mass balance", "surface mass balance"),
        ("value", "value", None),
    ],
)
def test_a_columns_name_tells_its_quantity(column, words, kind):
    assert Quantity.named(column) == Quantity(words, kind)
