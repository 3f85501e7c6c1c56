"""The curves, and the choice among them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ice.core.grids.space import Regions
from ice.melt.emulator.curve import Curve, Form
from ice.melt.emulator.samples import Samples
from ice.melt.emulator.validation import BLEND, Trainer
from ice.melt.settings import Fitting

MEANS, BASELINE = np.tile(np.arange(6.0), 2)[:, None], np.repeat([-1.0, 1], 6)
LOSS = 7 + 10 * (3 + BASELINE + MEANS[:, 0]) ** 2 - 10 * (3 + BASELINE) ** 2


@pytest.mark.parametrize("degree", [2, 3])
def test_a_curve_is_level_in_the_cold(degree):
    curve = Curve.fit(Form(degree, baseline="held"), MEANS, BASELINE, LOSS)
    assert curve.predict(np.array([[0], [1], [-4], [-9]]), 1.0) == pytest.approx([7, 97, -153, -153])


@pytest.mark.parametrize(("use", "expected"), [("held", [57, 77, 97]), ("open", [37, 77, 97]), ("unused", [77] * 3)])
def test_a_curve_follows_the_baseline_as_far_as_its_form_allows(use, expected):
    curve = Curve.fit(Form(2, baseline=use), MEANS, BASELINE, LOSS)
    assert curve.predict(np.ones((3, 1)), np.array([-2.0, 0, 5])) == pytest.approx(expected)


def test_the_folds_find_the_right_form_and_never_see_the_held_out_target():
    anomalies = np.random.default_rng(0).uniform(0, 5, (60, 3)).astype(np.float32)
    names = {"model": np.repeat(list("ABC"), 20), "experiment": "ssp585", "member": "r1i1p1f1"}
    rows = pd.DataFrame(names | {"year": np.tile(np.arange(2015, 2035), 3), "target": anomalies.mean(axis=1) ** 3})
    samples = Samples(anomalies, rows, Regions(("GIC", "NEU", "ARO")), np.zeros(3), is_temperature=True)
    fitting = Fitting(curve=True, networks=1, penalties=[0.01])
    fit, held_out = Trainer(samples, fitting).run()
    best = max(fit.curves, key=lambda curve: curve.share)
    assert (best.on_whole_mean, best.share, best.cubic) == pytest.approx((True, 1, 1), abs=1e-3)

    is_a = rows.model == "A"
    spoilt = replace(samples, rows=rows.assign(target=rows.target.mask(is_a, 50 * anomalies[:, 0])))
    np.testing.assert_allclose(Trainer(spoilt, fitting).run()[1][BLEND][is_a], held_out[BLEND][is_a])
