from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ice.core.grids.space import Regions
from ice.melt.emulator import components, network
from ice.melt.emulator.components import Inputs
from ice.melt.emulator.network import fit_ridge
from ice.melt.emulator.samples import Samples
from ice.melt.emulator.validation import Trainer, split_folds
from ice.melt.settings import Fitting

FITTING = Fitting(networks=2, penalties=[1e-3, 0.3])


def samples(cells, count=120):
    random = np.random.default_rng(0)
    warming = random.uniform(-1, 5, count)
    maps = warming[:, None] * random.uniform(0.5, 1, cells) + random.normal(0, 0.1, (count, cells))
    rows = pd.DataFrame({"model": np.arange(count) % 3, "experiment": "s", "member": "1", "year": np.arange(count)})
    rows["target"] = 400 + 20 * warming + 200 * np.maximum(warming - 2, 0)
    return Samples(maps.astype(np.float32), rows, Regions(tuple(map(str, range(cells)))), np.zeros(cells))


@pytest.mark.parametrize(
    ("cells", "leading"), [(7, 384), (300, 384), (300, 10)], ids=["fewer cells than samples", "more", "a large set"]
)
def test_a_fit_in_components_is_the_fit_on_the_maps(monkeypatch, cells, leading):
    monkeypatch.setattr(components, "LEADING", leading)
    data, rows = samples(cells), np.arange(10, 100)
    area = np.random.default_rng(1).uniform(0.1, 1, cells)
    target = data.rows.target.values[rows] - data.rows.target.values[rows].mean()
    found = Inputs(data.anomalies, area).components(rows)
    weights = fit_ridge(found, rows, target, 0.01)

    centred = data.anomalies - data.anomalies[rows].mean(axis=0, dtype=float)
    scaled = centred * np.sqrt(area / (area @ centred[rows].var(axis=0)))
    direct = np.linalg.solve(scaled[rows].T @ scaled[rows] / 90 + 0.01 * np.eye(cells), scaled[rows].T @ target / 90)
    np.testing.assert_allclose(found.scores @ weights, scaled @ direct, atol=0.05)
    np.testing.assert_allclose(centred @ found.to_cells(weights[:, None])[:, 0], scaled @ direct, atol=0.05)


@pytest.mark.parametrize(("cells", "optimiser"), [(7, "lbfgs"), (300, "lbfgs"), (40, "adam")])
def test_the_network_finds_a_kink_that_lines_cannot(cells, optimiser):
    data = samples(cells)
    fitting = FITTING.model_copy(update={"optimiser": optimiser, "epochs": 300, "learning_rate": 0.02})
    fit, held_out = Trainer(data, fitting).run()
    errors = held_out.sub(data.rows.target, axis=0).pow(2).mean() ** 0.5
    assert fit.penalty == 1e-3
    assert errors.network < 0.3 * min(errors.linear, errors.ridge)
    assert np.std(fit.networks.predict(data.anomalies) - data.rows.target) < 0.3 * errors.linear


@pytest.mark.parametrize("sign", [1, -1])
def test_the_kink_is_found_whichever_way_the_target_and_its_trend_point(sign):
    data = samples(7)
    rows = data.rows.assign(target=sign * data.rows.target, year=(-data.rows.target).rank())
    held_out = Trainer(replace(data, rows=rows), FITTING).run()[1]
    errors = held_out.sub(rows.target, axis=0).pow(2).mean() ** 0.5
    assert errors.network < 0.2 * errors.linear


@pytest.mark.parametrize(("cells", "leading"), [(7, 384), (300, 384), (300, 10)])
def test_a_held_out_model_takes_no_part_in_its_own_prediction(monkeypatch, cells, leading):
    monkeypatch.setattr(components, "LEADING", leading)
    data = samples(cells)
    own = (data.rows.model == 0).values
    spoiled, others = data.anomalies.copy(), own & (np.arange(120) >= 60)
    spoiled[others] *= -3
    changed = replace(data, anomalies=spoiled, rows=data.rows.assign(target=data.rows.target.where(~own, 0)))
    before, after = (Trainer(one, FITTING).run()[1] for one in (data, changed))
    np.testing.assert_allclose(after[own & ~others], before[own & ~others], rtol=1e-6)
    assert not np.allclose(after[~own], before[~own], rtol=0.01)


def test_starting_on_the_leading_components_ends_at_the_same_fit(monkeypatch):
    data, rows = samples(300), np.arange(100)
    inputs, target = Inputs(data.anomalies, np.ones(300)), data.rows.target.values[rows]
    whole = inputs.components(rows)
    expected = network.fit_network(whole, rows, target, 1e-3, 0).predict(whole.scores)
    for module in (network, components):
        monkeypatch.setattr(module, "LEADING", 10)
    found = network.fit_network(whole, rows, target, 1e-3, 0).predict(whole.scores)
    np.testing.assert_allclose(found, expected, atol=0.01 * target.std())
    rough = inputs.components(rows, rough=True)
    assert (len(rough.variance), rough.variance[-1]) == (10, pytest.approx(whole.variance[-1]))


@pytest.mark.parametrize("rank", [3, 15, 300], ids=["nothing remains", "a little remains", "full rank"])
def test_decomposing_only_the_leading_components_gives_the_same_fits(monkeypatch, rank):
    data, rows = samples(300), np.arange(10, 110)
    left, values, right = np.linalg.svd(data.anomalies, full_matrices=False)
    maps = left[:, :rank] * values[:rank] @ right[:rank]
    inputs, target = Inputs(maps, np.linspace(0.2, 1, 300)), data.rows.target.values[rows]

    def predictions():
        found = inputs.components(rows)
        ridge = fit_ridge(found, rows, target - target.mean(), 1e-3)
        on_cells = (maps - maps[rows].mean(axis=0)) @ found.to_cells(ridge[:, None])[:, 0]
        return found.scores @ ridge, on_cells, network.fit_network(found, rows, target, 1e-3, 0).predict(found.scores)

    expected = predictions()
    for module in (network, components):
        monkeypatch.setattr(module, "LEADING", 10)
    for found, wanted, share in zip(predictions(), expected, (1e-3, 1e-3, 0.01), strict=True):
        np.testing.assert_allclose(found, wanted, atol=share * target.std())


def test_starting_from_the_neighbouring_penalty_compares_them_alike(monkeypatch):
    data, rows, penalties = samples(300), np.arange(100), [0.03, 1e-3, 0.3]
    found, target = Inputs(data.anomalies, np.ones(300)).components(rows), data.rows.target.values

    def errors():
        fits = network.fit_for_each_penalty(found, rows, target[rows], penalties, 0)
        return [np.std((fit.predict(found.scores) - target)[100:]) for fit in fits]

    afresh = errors()
    assert afresh[1] < afresh[0] < afresh[2]
    monkeypatch.setattr(network, "LEADING", 99)
    assert errors() != afresh
    np.testing.assert_allclose(errors(), afresh, rtol=0.05)


def test_folds_hold_out_models_then_runs_then_blocks_of_years():
    rows = pd.DataFrame({"model": "A", "experiment": "s", "member": "1", "year": range(10)})
    assert split_folds(rows)[0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert split_folds(rows.assign(member=list("1212121212")))[0].tolist() == [0, 1] * 5
    assert (
        split_folds(rows.assign(member=list("1212121212"), model=list("AAABBBBBBB")))[0].tolist() == [0] * 3 + [1] * 7
    )
