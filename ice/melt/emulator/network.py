"""The network of Sellevold and Vizcaíno (2021): four ReLU units between a summer map and the year's melt.

The ridge penalty is on both layers. On the hidden layer alone, as in the paper, the loss has no minimum:
the hidden weights can shrink without end while the output weights grow.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, cg

from ice.melt.emulator.components import LEADING, Components

UNITS = 4
MOST_STEPS = 300
ROUGH_GAIN, FULL_GAIN = 1e-7, 2.2e-9  # of the target's variance, in one step
_RIDGE_RESIDUAL = 1e-5  # relative, and a little over float32 rounding
_FIRST_KINKS = (0.05, 0.35, 0.65, 0.9)  # quantiles of the training samples at which the units switch on


@dataclass(frozen=True)
class Networks:
    """An ensemble, whose prediction is the mean of its networks'."""

    hidden_weight: np.ndarray  # (input, network, unit)
    hidden_bias: np.ndarray  # (network, unit)
    output_weight: np.ndarray  # (network, unit)
    output_bias: np.ndarray  # (network,)

    @classmethod
    def joined(cls, ensembles: list["Networks"]) -> "Networks":
        parts = {name: [getattr(one, name) for one in ensembles] for name in vars(ensembles[0])}
        return cls(
            **{name: np.concatenate(values, axis=int(name == "hidden_weight")) for name, values in parts.items()}
        )

    def sums(self, inputs: np.ndarray) -> np.ndarray:
        """The linear part: from (sample, input) to (sample, network, unit)."""
        weights = self.hidden_weight.reshape(len(self.hidden_weight), -1).astype(inputs.dtype)
        return (inputs @ weights).reshape(len(inputs), *self.hidden_bias.shape)

    def contributions(self, sums: np.ndarray) -> np.ndarray:
        """Each unit's part of the prediction, as (sample, unit). With `offset` they add up to it."""
        return (np.maximum(sums + self.hidden_bias, 0) * self.output_weight).mean(axis=-2)

    @property
    def offset(self) -> float:
        return float(self.output_bias.mean())

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.contributions(self.sums(inputs)).sum(axis=-1) + self.offset

    def in_units_of(self, target: np.ndarray) -> "Networks":
        """From predicting the standardised `target` to predicting it as it is."""
        spread = target.std()
        return replace(
            self,
            output_weight=self.output_weight * spread,
            output_bias=self.output_bias * spread + target.mean(),
        )

    def times(self, factor: float) -> "Networks":
        return replace(self, output_weight=factor * self.output_weight, output_bias=factor * self.output_bias)

    def by_activity(self, inputs: np.ndarray) -> "Networks":
        """The same function, with each network's units ordered from the most often active to the least."""
        order = np.argsort(-(self.sums(inputs) + self.hidden_bias > 0).mean(axis=0), axis=-1, kind="stable")
        hidden_bias, output_weight = (
            np.take_along_axis(part, order, -1) for part in (self.hidden_bias, self.output_weight)
        )
        return Networks(
            np.take_along_axis(self.hidden_weight, order[None], -1),
            hidden_bias,
            output_weight,
            self.output_bias,
        )


def standardised(target: np.ndarray) -> np.ndarray:
    return (target - target.mean()) / (target.std() or 1.0)


def fit_ridge(components: Components, rows: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    """Find ridge regression's weights on the components. `target` is that of `rows`, with a mean of zero."""
    scores = components.scores
    stretch = 1 / np.sqrt(components.variance + penalty)  # leaves the equations nearly solved

    def curvature(stretched: np.ndarray) -> np.ndarray:
        weights = stretch * stretched
        fitted = (scores @ weights.astype(scores.dtype))[rows]
        return stretch * (_covariances(scores, rows, fitted) + penalty * weights)

    wanted = stretch * _covariances(scores, rows, target)
    equations = LinearOperator((len(wanted), len(wanted)), curvature, dtype=float)
    return stretch * cg(equations, wanted, x0=wanted.astype(float), rtol=_RIDGE_RESIDUAL)[0]


def rough_ridge(components: Components, rows: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    """Do the same as if the components were uncorrelated, which those of a large set only nearly are."""
    return _covariances(components.scores, rows, target) / (components.variance + penalty)


def _covariances(scores: np.ndarray, rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    spread = np.zeros(len(scores), scores.dtype)  # so that the rows are not copied
    spread[rows] = target
    return spread @ scores / len(rows)


def fit_for_each_penalty(
    components: Components, rows: np.ndarray, target: np.ndarray, penalties: Sequence[float], seed: int
) -> list[Networks]:
    """Make rough fits, which serve to compare penalties.

    With many components steps are dear, so each fit starts from that of the next weaker penalty, which halves them.
    """
    fitted: dict[float, Networks] = {}
    start = None
    for penalty in sorted(penalties):
        fitted[penalty] = fit_network(components, rows, target, penalty, seed, ROUGH_GAIN, start)
        start = fitted[penalty] if len(components.variance) >= LEADING else None
    return [fitted[penalty] for penalty in penalties]


def fit_network(
    components: Components,
    rows: np.ndarray,
    target: np.ndarray,
    penalty: float,
    seed: int,
    gain: float = FULL_GAIN,
    start: Networks | None = None,
) -> Networks:
    """Minimise the squared error plus the penalty by L-BFGS. The network takes component scores.

    Without a `start`, it starts from a curve that bends upwards, so give it a target that does too.
    """
    stretch = 1 / np.sqrt(components.variance + penalty)[:, None]  # gives every direction a like curvature
    inputs = components.scores[rows].astype(np.float32, copy=False)
    inputs *= stretch.T.astype(np.float32)
    wanted, shrinkage = standardised(target), penalty * stretch**2
    # Most steps are taken on the leading components, which come last. The rest then settle in a few.
    minor = len(stretch) - LEADING if len(stretch) > 2 * LEADING else 0
    leading = np.ascontiguousarray(inputs[:, minor:])

    if start:
        spread = target.std() or 1.0
        hidden, bias = (start.hidden_weight[:, 0] / stretch)[minor:], start.hidden_bias[0]
        output, offset = start.output_weight[0] / spread, (start.output_bias - target.mean()) / spread
    else:  # near the ridge solution, with the kinks spread along it, so that no unit begins dead
        random = np.random.default_rng(seed)
        noise = leading.T @ random.normal(size=(len(rows), UNITS)).astype(np.float32) / np.sqrt(leading.size)
        hidden = 0.5 * ((rough_ridge(components, rows, wanted, penalty)[:, None] / stretch)[minor:] + 0.1 * noise)
        bias = -np.quantile(leading @ hidden.astype(np.float32), _FIRST_KINKS, axis=0).diagonal()
        output, offset = np.full(UNITS, 0.5), np.zeros(1)

    values = np.concatenate([hidden.ravel(), bias, output, offset])
    values = _minimise(values, leading, wanted, shrinkage[minor:], penalty, gain)
    if minor:
        values = np.concatenate([np.zeros(minor * UNITS), values])
        values = _minimise(values, inputs, wanted, shrinkage, penalty, ROUGH_GAIN)
    hidden, bias, output, offset = _unpack(values)
    return Networks((hidden * stretch)[:, None], bias[None], output[None], offset).in_units_of(target)


def _unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    hidden, rest = values[: -2 * UNITS - 1], values[-2 * UNITS - 1 :]
    return hidden.reshape(-1, UNITS), rest[:UNITS], rest[UNITS:-1], rest[-1:]


def _minimise(
    start: np.ndarray, inputs: np.ndarray, wanted: np.ndarray, shrinkage: np.ndarray, penalty: float, gain: float
) -> np.ndarray:
    """Take steps until one gains less than `gain`. `shrinkage` is the penalty on each input's weights."""
    of_each_weight = np.repeat(shrinkage, UNITS, axis=1)

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        hidden, bias, output, offset = _unpack(values)
        active = np.maximum(hidden.T.astype(np.float32) @ inputs.T + bias[:, None], 0)  # (unit, sample), for speed
        error = output @ active + offset - wanted
        slope = 2 * error / len(wanted)
        back = output[:, None] * slope * (active > 0)
        shrink = of_each_weight * hidden
        loss = error @ error / len(wanted) + np.vdot(shrink, hidden) + penalty * output @ output
        of_hidden = (back.astype(np.float32) @ inputs).T + 2 * shrink
        of_output = active @ slope + 2 * penalty * output
        return loss, np.concatenate([of_hidden.ravel(), back.sum(axis=1), of_output, [slope.sum()]])

    until = {"maxiter": MOST_STEPS, "ftol": gain}
    return optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=until).x
