import numpy as np
import pandas as pd
import pytest
from scipy import signal, special, stats

from ice.seaice.settings import REFERENCE
from ice.seaice.verification.calibration import Reliability, interval_half_widths
from ice.seaice.verification.comparison import comparison_table, skill_table
from ice.seaice.verification.scores import pooled

TIMES = pd.date_range("2001-01", periods=60, freq="MS")


def cases(name, **columns):
    index = pd.MultiIndex.from_product([[name], TIMES, [1], ["all"]], names=["forecaster", "time", "lead", "region"])
    return pd.DataFrame(
        {"cells": 1.0, "extent": 1.0, "observed_extent": 1.0, "over": 1.0, "under": 0.0} | columns, index
    )


def test_skill_and_its_interval_come_from_yearly_differences():
    ours, theirs = np.array([3.0, 4, 5, 3, 6]), np.array([4.0, 4.5, 5, 5, 7])
    errors = pd.concat(
        [cases("ours", squared=np.repeat(ours**2, 12)), cases("damped_persistence", squared=np.repeat(theirs**2, 12))]
    )
    row = skill_table(comparison_table(errors)).set_index("metric").loc["rmse"]
    assert row.skill == pytest.approx(1 - np.sqrt(np.mean(ours**2) / np.mean(theirs**2)))
    assert [row.low, row.high] == pytest.approx(stats.ttest_rel(ours, theirs).confidence_interval())
    assert (row.forecaster, row.years) == ("ours", 5)
    margin = (row.high - row.low) / 2 / np.sqrt(np.mean(theirs**2))
    assert [row.skill_low, row.skill_high] == pytest.approx([row.skill - margin, row.skill + margin])


def test_the_brier_skill_is_against_damped_persistence():
    errors = pd.concat([cases("ours", brier=0.3), cases("recent_mean", brier=0.6), cases(REFERENCE, brier=0.4)])
    skill = skill_table(comparison_table(errors)).set_index(["forecaster", "metric"]).skill
    assert [skill["ours", "brier"], skill["recent_mean", "brier"]] == pytest.approx([0.25, -0.5])


def test_any_two_forecasters_are_compared_on_the_cases_that_both_have():
    hard_years = np.repeat([9.0, 9, 1, 1, 1], 12)
    whole = cases("whole", squared=4 * hard_years, extent=1 + hard_years)
    errors = pd.concat([whole, cases("late", squared=hard_years, extent=np.tile([3.0, np.nan], 30))[24:]])
    table = comparison_table(errors).set_index(["forecaster", "reference", "metric"])
    assert table.loc["late", "whole", "rmse"][["skill", "difference", "years"]].tolist() == [0.5, -1, 3]
    assert table.loc["whole", "late", "extent_rmse"][["skill", "difference"]].tolist() == [0.5, -1]


def test_the_scores_of_extent_count_their_own_months():
    scores = pooled(cases("ours", observed_extent=np.where(TIMES.month == 1, 2, np.nan)), ["lead"])
    assert scores.loc[1, ["months", "extent_months", "extent_rmse"]].tolist() == [60, 5, 1]


def test_a_line_in_single_precision_has_no_correlation():
    line = np.float32(14.3) - np.float32(0.0517) * (TIMES.year - 2001).to_numpy(np.float32)
    errors = cases("trend", extent=line.astype(float), observed_extent=np.random.default_rng(0).normal(size=60))
    assert np.isnan(pooled(errors, ["lead"]).extent_correlation[1])


def test_the_correlation_of_extent_leaves_out_seasons_and_trends():
    noise = np.random.default_rng(0).normal(size=(2, 5, 12))
    noise[1] += noise[0]
    shared = 10 * np.sin(np.arange(12)) - np.arange(5)[:, None] * np.arange(12)
    errors = cases("ours", extent=(shared + noise[0]).ravel(), observed_extent=(shared + noise[1]).ravel())
    expected = np.corrcoef(signal.detrend(noise, axis=1).reshape(2, -1))[0, 1]
    assert pooled(errors, ["lead"]).extent_correlation[1] == pytest.approx(expected)


def test_overconfident_logits_are_calibrated():
    random, reliability = np.random.default_rng(0), Reliability(1)
    logits = random.normal(0, 4, 200_000)
    frequency = random.integers(0, 11, logits.size) / 10
    chance = 0.7 * special.expit(0.5 * logits - 1) + 0.3 * frequency
    reliability.add(1, logits, frequency, random.uniform(size=logits.size) < chance)
    np.testing.assert_allclose(reliability.fit(), [[0.5, -1, 0.7]], atol=0.03)


def test_intervals_reach_their_coverage_in_every_season():
    random, covered = np.random.default_rng(0), []
    month, lead = (axis.ravel() for axis in np.meshgrid(np.arange(96) % 12, np.arange(1, 7)))
    size = np.sqrt(lead) * np.exp(0.5 * np.cos((month - 8) * np.pi / 6))
    for _ in range(20):
        widths = interval_half_widths(size * random.normal(size=size.size), month, lead, 6)
        covered.append(abs(size * random.normal(size=size.size)) <= widths[month, lead - 1])
    assert [np.mean(covered, axis=0)[month == one].mean() for one in (2, 8)] == pytest.approx([0.9, 0.9], abs=0.03)
