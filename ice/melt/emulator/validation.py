"""Fit the networks, and score them beside simpler methods on data that took no part in any choice."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ice.core.runs import Run
from ice.core.runtime.fanout import Failure, Item, Result
from ice.core.runtime.forks import in_forks
from ice.core.runtime.progress import tracked
from ice.melt.emulator.components import Components, Inputs
from ice.melt.emulator.curve import FORMS, Curve
from ice.melt.emulator.network import Networks, fit_for_each_penalty, fit_network, fit_ridge
from ice.melt.emulator.samples import Samples
from ice.melt.emulator.stacking import least_error_weights
from ice.melt.settings import Fitting

BLEND = "blend"  # of the networks and the curves
METHODS = (BLEND, "network", "curve", "ridge", "cubic", "linear")
MOST_MODEL_FOLDS, FOLDS = 10, 5
MOST_FITS_AT_ONCE = 8  # each holds a few matrices of samples by samples
RIDGE_PENALTIES = np.logspace(-5, 2, 15)
_LINE_PENALTY = 0.01
_LEAST_BEND = 0.05  # of the variance that a line leaves, which a parabola must explain
_SURE = 25  # and that share times the number of samples: five standard errors, squared

Mapper = Callable[..., Iterator]
Trials = dict[tuple[int, ...], dict[str, np.ndarray]]  # for each set of rows, what `try_penalties` returns


def split_folds(rows: pd.DataFrame) -> tuple[np.ndarray, str]:
    """Each sample's fold, and what is held out: whole models, else whole runs, else blocks of years.

    A random split of years would flatter, since neighbouring years share a trend.
    """
    for keys, most, kind in ((["model"], MOST_MODEL_FOLDS, "models"), (list(Run._fields), FOLDS, "runs")):
        groups = rows.groupby(keys).ngroup().to_numpy()
        if groups.max() > 0:
            return groups % most, kind
    return (rows.year.rank(method="first").to_numpy(int) - 1) * FOLDS // len(rows), "blocks of years"


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Do what `map` does, in forks. One fit is too small to share among cores, and threads would wait for Python."""
    numbered = {str(number): item for number, item in enumerate(items)}
    done: dict[str, Result | Failure] = {}
    with closing(in_forks(function, numbered, MOST_FITS_AT_ONCE)) as outcomes:
        for name, item in numbered.items():
            while name not in done:
                done.update([next(outcomes)])
            outcome = done.pop(name)
            yield function(item) if isinstance(outcome, Failure) else outcome  # which then raises its error here


@dataclass(frozen=True)
class Fit:
    """What was learned from one set of rows."""

    networks: Networks
    penalty: float
    curves: tuple[Curve, ...]  # those that have a share


class Trainer:
    """Nested cross-validation: each fit chooses its penalty and shares on folds within its own training rows."""

    def __init__(self, samples: Samples, fitting: Fitting) -> None:
        self.samples, self.fitting = samples, fitting
        self.inputs = Inputs(samples.anomalies, samples.space.area_weights())
        self.target = samples.rows.target.to_numpy()
        self.greenland = samples.anomalies @ samples.space.greenland_weights().astype(np.float32)
        whole_mean = samples.anomalies @ samples.space.area_weights().astype(np.float32)
        self.means = np.column_stack([self.greenland, whole_mean])
        self.greenland_baseline = np.zeros(len(self.target)) + samples.greenland_baseline
        self.warming = self.greenland if samples.is_temperature else samples.rows.year.to_numpy()  # or what tells it
        self.folds, self.held_out_kind = split_folds(samples.rows)

    def run(self) -> tuple[Fit, pd.DataFrame]:
        """Return the fit on all samples, and each method's held-out predictions."""
        everything = tuple(range(len(self.target)))
        outer = self._splits(everything)
        # Leaving out folds a and b serves the choice for both, so each set of rows is tried once.
        trial_rows = sorted({kept for rows in (everything, *outer) for kept in self._splits(rows)}, key=len)[::-1]
        tried = tracked(side_by_side(self.try_penalties, trial_rows), "validation fits", len(trial_rows))
        trials = dict(zip(trial_rows, tried, strict=True))
        mapper: Mapper = map if self.fitting.optimiser == "adam" else side_by_side
        fitted = mapper(lambda rows: self._fit(rows, trials), [everything, *outer])
        (final, _), *of_folds = tracked(fitted, "final fits", 1 + len(outer))

        held_out = pd.concat(
            predictions.iloc[left] for left, (_, predictions) in zip(outer.values(), of_folds, strict=True)
        )
        return final, held_out.sort_index()

    def _splits(self, rows: tuple[int, ...]) -> dict[tuple[int, ...], np.ndarray]:
        """For each fold within `rows`: the rows that are kept, and those that are left out."""
        indices = np.array(rows)
        folds = self.folds[indices]
        if np.ptp(folds) == 0:
            folds = split_folds(self.samples.rows.iloc[indices])[0]
        return {tuple(indices[folds != fold].tolist()): indices[folds == fold] for fold in np.unique(folds)}

    def try_penalties(self, kept: Sequence[int]) -> dict[str, np.ndarray]:
        """Return each method's predictions over (penalty, sample), from rough fits on the `kept` rows."""
        rows = np.array(kept)
        components = self.inputs.components(rows, rough=True)
        sign = self._direction(components, rows)
        rising = sign * self.target[rows]
        networks = fit_for_each_penalty(components, rows, rising, self.fitting.penalties, self.fitting.seed)
        return {
            "network": sign * np.array([network.predict(components.scores) for network in networks]),
            "ridge": np.array([self._ridge(components, rows, penalty) for penalty in RIDGE_PENALTIES]),
        }

    def _direction(self, components: Components, rows: np.ndarray) -> float:
        """Return -1 for a target whose mirror image the networks should learn, such as a mass balance.

        That is one that clearly bends downwards or, if it is nearly straight, one that falls with warming.
        """
        target, line = self.target[rows], self._ridge(components, rows, _LINE_PENALTY)[rows]
        squares = np.square(line - line.mean())
        terms = np.column_stack([np.ones(len(rows)), line - line.mean()])
        both = np.column_stack([target, squares])
        (unexplained, bend), (_, spread) = np.cov((both - terms @ np.linalg.lstsq(terms, both)[0]).T)
        is_bent = bend**2 > max(_LEAST_BEND, _SURE / len(rows)) * unexplained * spread
        return -1.0 if (bend if is_bent else np.cov(self.warming[rows], target)[0, 1]) < 0 else 1.0

    def _curves(self, rows: np.ndarray) -> tuple[list[Curve], np.ndarray]:
        """Fit every form on `rows`. Return the curves, and their predictions over (sample, form)."""
        baseline = self.greenland_baseline
        curves = [Curve.fit(form, self.means[rows], baseline[rows], self.target[rows]) for form in FORMS]
        return curves, np.column_stack([curve.predict(self.means, baseline) for curve in curves])

    def _ridge(self, components: Components, rows: np.ndarray, penalty: float) -> np.ndarray:
        mean = self.target[rows].mean()
        weights = fit_ridge(components, rows, self.target[rows] - mean, penalty)
        return components.scores @ weights.astype(components.scores.dtype) + mean

    def _fit(self, kept: tuple[int, ...], trials: Trials) -> tuple[Fit, pd.DataFrame]:
        """Fit on the `kept` rows, choosing by the folds among them. Each method then predicts every sample."""
        rows, splits = np.array(kept), self._splits(kept)
        observed = self.target[np.concatenate(list(splits.values()))]

        def best(method: str) -> tuple[int, np.ndarray]:
            errors = np.hstack([trials[inner][method][:, left] for inner, left in splits.items()]) - observed
            place = int(np.square(errors).sum(axis=1).argmin())
            return place, errors[place]

        place, network_errors = best("network")
        penalty = self.fitting.penalties[place]
        components = self.inputs.components(rows)
        networks = self.ensemble(components, rows, penalty)
        is_on_cells = self.fitting.optimiser == "adam"
        inputs = self.samples.anomalies if is_on_cells else components.scores
        networks = networks.by_activity(inputs)
        predictions = {
            "network": networks.predict(inputs),
            "ridge": self._ridge(components, rows, RIDGE_PENALTIES[best("ridge")[0]]),
        }
        for method, degree in (("cubic", 3), ("linear", 1)):
            polynomial = np.polynomial.Polynomial.fit(self.greenland[rows], self.target[rows], degree)
            predictions[method] = polynomial(self.greenland)
        if len(rows) == len(self.target) and not is_on_cells:  # of a fold's fit, only the predictions are used
            networks = self.on_cells(networks, components, rows)

        if not self.fitting.curve:
            return Fit(networks, penalty, ()), pd.DataFrame(predictions)

        held_out = np.vstack([self._curves(np.array(inner))[1][left] for inner, left in splits.items()])
        curve_errors = held_out - observed[:, None]
        shares = least_error_weights(np.column_stack([curve_errors, network_errors]))
        curves, by_form = self._curves(rows)
        predictions["curve"] = by_form @ least_error_weights(curve_errors)
        predictions[BLEND] = np.column_stack([by_form, predictions["network"]]) @ shares
        blended = (
            replace(curve, share=share) for curve, share in zip(curves, shares[:-1].tolist(), strict=True) if share
        )
        return Fit(networks, penalty, tuple(blended)), pd.DataFrame(predictions)

    def ensemble(self, components: Components, rows: np.ndarray, penalty: float, mapper: Mapper = map) -> Networks:
        """Fit networks that take the components' scores or, if they are fitted by Adam, anomalies."""
        seeds = range(self.fitting.seed, self.fitting.seed + self.fitting.networks)
        sign = self._direction(components, rows)
        rising = sign * self.target[rows]
        if self.fitting.optimiser == "adam":
            from ice.melt.emulator.adam import fit_by_adam  # PyTorch takes seconds to import

            fitted = [fit_by_adam(self.inputs, rows, rising, penalty, seed, self.fitting) for seed in seeds]
        else:
            fitted = list(mapper(functools.partial(fit_network, components, rows, rising, penalty), seeds))
        return Networks.joined(fitted).times(sign)

    def on_cells(self, networks: Networks, components: Components, rows: np.ndarray) -> Networks:
        """Turn networks that take the components' scores into ones that take anomalies, in their own units."""
        weights = components.to_cells(networks.hidden_weight.reshape(len(components.variance), -1))
        moved = replace(networks, hidden_weight=weights.reshape(-1, *networks.hidden_bias.shape))
        centre = moved.sums(self.samples.anomalies)[rows].mean(axis=0, dtype=float)
        return replace(moved, hidden_bias=networks.hidden_bias - centre)
