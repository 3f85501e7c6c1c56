"""Fit the networks, and score them beside simpler methods on data that took no part in any choice."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ice.core.runs import Run
from ice.core.runtime.machine import available_cpus
from ice.core.runtime.progress import tracked
from ice.melt.emulator.components import Components, Inputs
from ice.melt.emulator.network import Networks, fit_network, fit_ridge
from ice.melt.emulator.samples import Samples
from ice.melt.settings import Fitting

METHODS = ("network", "ridge", "cubic", "linear")
MOST_MODEL_FOLDS, FOLDS = 10, 5
MOST_THREADS = 8  # each holds a few matrices of samples by samples
RIDGE_PENALTIES = np.logspace(-5, 2, 15)

Mapper = Callable[..., Iterator]


def split_folds(rows: pd.DataFrame) -> tuple[np.ndarray, str]:
    """Each sample's fold, and what is held out: whole models, else whole runs, else blocks of years.

    A random split of years would flatter, since neighbouring years share a trend.
    """
    for keys, most, kind in ((["model"], MOST_MODEL_FOLDS, "models"), (list(Run._fields), FOLDS, "runs")):
        groups = rows.groupby(keys).ngroup().to_numpy()
        if groups.max() > 0:
            return groups % most, kind
    return (rows.year.rank(method="first").to_numpy(int) - 1) * FOLDS // len(rows), "blocks of years"


@contextmanager
def side_by_side() -> Iterator[Mapper]:
    """A `map` over threads. One fit is too small to share among cores, so each keeps to one."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(available_cpus(), MOST_THREADS)) as pool:
        yield pool.map


class Trainer:
    """Nested cross-validation: each fit chooses its penalty on folds within its own training rows."""

    def __init__(self, samples: Samples, fitting: Fitting) -> None:
        self.samples, self.fitting = samples, fitting
        self.inputs = Inputs(samples.anomalies, samples.space.area_weights())
        self.target = samples.rows.target.to_numpy()
        self.greenland = samples.anomalies @ samples.space.greenland_weights().astype(np.float32)
        self.folds, self.held_out_kind = split_folds(samples.rows)

    def run(self) -> tuple[Networks, float, pd.DataFrame]:
        """The ensemble fitted on all samples, its penalty, and each method's held-out predictions."""
        everything = tuple(range(len(self.target)))
        outer = self._splits(everything)
        # Leaving out folds a and b serves the choice for both, so each set of rows is tried once.
        trial_rows = {kept for rows in (everything, *outer) for kept in self._splits(rows)}
        with side_by_side() as mapper:
            trials = dict(
                zip(
                    trial_rows,
                    tracked(mapper(self._trial, trial_rows), "validation fits", len(trial_rows)),
                    strict=True,
                )
            )
            mapper = map if self.fitting.optimiser == "adam" else mapper
            fitted = mapper(lambda rows: self._fit(rows, trials), [everything, *outer])
            fits = list(tracked(fitted, "final fits", 1 + len(outer)))

        held_out = pd.DataFrame(np.nan, self.samples.rows.index, list(METHODS))
        for left, (_, _, predictions) in zip(outer.values(), fits[1:], strict=True):
            held_out.iloc[left] = predictions.iloc[left]
        networks, penalty, _ = fits[0]
        return networks.by_activity(self.samples.anomalies), penalty, held_out

    def _splits(self, rows: tuple[int, ...]) -> dict[tuple[int, ...], np.ndarray]:
        """For each fold within `rows`: the rows that are kept, and those that are left out."""
        indices = np.array(rows)
        folds = self.folds[indices]
        if np.ptp(folds) == 0:
            folds = split_folds(self.samples.rows.iloc[indices])[0]
        return {tuple(indices[folds != fold].tolist()): indices[folds == fold] for fold in np.unique(folds)}

    def _trial(self, kept: tuple[int, ...]) -> dict[str, np.ndarray]:
        return self.try_penalties(self.inputs.components(np.array(kept)), np.array(kept))

    def try_penalties(self, components: Components, rows: np.ndarray, mapper: Mapper = map) -> dict[str, np.ndarray]:
        """Each method's predictions over (penalty, sample), from fits on `rows`."""
        fit = functools.partial(fit_network, components, rows, self.target[rows], seed=self.fitting.seed, rough=True)
        networks = mapper(fit, self.fitting.penalties)
        return {
            "network": np.array([network.predict(components.scores) for network in networks]),
            "ridge": np.array([self._ridge(components, rows, penalty) for penalty in RIDGE_PENALTIES]),
        }

    def _ridge(self, components: Components, rows: np.ndarray, penalty: float) -> np.ndarray:
        mean = self.target[rows].mean()
        weights = fit_ridge(components, rows, self.target[rows] - mean, penalty)
        return components.scores @ weights.astype(components.scores.dtype) + mean

    def _fit(
        self, kept: tuple[int, ...], trials: dict[tuple[int, ...], dict[str, np.ndarray]]
    ) -> tuple[Networks, float, pd.DataFrame]:
        def best(method: str) -> int:
            splits = self._splits(kept).items()
            errors = [
                np.square(trials[inner][method][:, left] - self.target[left]).sum(axis=1) for inner, left in splits
            ]
            return int(np.sum(errors, axis=0).argmin())

        rows, penalty = np.array(kept), self.fitting.penalties[best("network")]
        components = self.inputs.components(rows)
        networks = self.ensemble(components, rows, penalty)
        predictions = {
            "network": networks.predict(self.samples.anomalies),
            "ridge": self._ridge(components, rows, RIDGE_PENALTIES[best("ridge")]),
        }
        for method, degree in (("cubic", 3), ("linear", 1)):
            curve = np.polynomial.Polynomial.fit(self.greenland[rows], self.target[rows], degree)
            predictions[method] = curve(self.greenland)
        return networks, penalty, pd.DataFrame(predictions)

    def ensemble(self, components: Components, rows: np.ndarray, penalty: float, mapper: Mapper = map) -> Networks:
        """Networks that take anomalies, in the predictor's own units."""
        seeds, target = range(self.fitting.seed, self.fitting.seed + self.fitting.networks), self.target[rows]
        if self.fitting.optimiser == "adam":
            from ice.melt.emulator.adam import fit_by_adam  # PyTorch takes seconds to import

            return Networks.joined(
                [fit_by_adam(self.inputs, rows, target, penalty, seed, self.fitting) for seed in seeds]
            )
        joined = Networks.joined(list(mapper(functools.partial(fit_network, components, rows, target, penalty), seeds)))
        weights = components.to_cells(joined.hidden_weight.reshape(len(components.variance), -1))
        on_cells = replace(joined, hidden_weight=weights.reshape(-1, *joined.hidden_bias.shape))
        centre = on_cells.sums(self.samples.anomalies)[rows].mean(axis=0, dtype=float)
        return replace(on_cells, hidden_bias=joined.hidden_bias - centre)


def validation_table(samples: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """`predictor, method, rmse, correlation`, pooled over each predictor's held-out years."""
    rows = [
        (predictor, method, np.sqrt(np.square(own[method] - own.target).mean()), own[method].corr(own.target))
        for predictor, own in samples.items()
        for method in METHODS
    ]
    return pd.DataFrame(rows, columns=["predictor", "method", "rmse", "correlation"])
