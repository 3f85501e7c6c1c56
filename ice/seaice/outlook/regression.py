"""The `extent` model: a Bayesian linear regression, over the years, of one month's extent on the ice at the start.

With p = exp(-gap / 1 month), the share of the latest extent's anomaly that is expected to last,

    extent = level + a·(latest extent) + b·(weighted area) + c·(30-day area) + d·log(volume) + e·year + drift + noise

A few dozen years cannot settle these coefficients, so each has a normal prior: a is about p, b about 1.3 (1 - p),
d is positive, and the others are about 0. The drift is a random walk, which lets the level leave the trend.
Antarctic ice is thin and drifts freely, so there the prior of b also fades with the gap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ice.core.grids.polar import NORTH, SOUTH
from ice.seaice.outlook.cases import Cases, Input

MEMORY = 1.0  # months, in which the extent's own anomaly falls to 1/e
ICE_SPREAD = 1 / 3  # of the coefficients of extent and area, which have the target's units
AREA_MEAN = 1.3  # ice near the edge is loose, so it covers more than its area
AREA_MEMORY = {NORTH: np.inf, SOUTH: 2.0}  # months, in which that mean falls to 1/e
FADING = 0.15  # the spread of the latest extent's coefficient falls as this power of p
# The rest are in standard deviations of the target, times 1 - p, for one standard deviation of the input.
VOLUME_MEAN, VOLUME_SPREAD = 0.4, 0.1
TREND_SPREAD = 0.6
PREDICTOR_SPREAD = 0.3  # of all the user's predictors together
DRIFT = 0.1  # in one year
NOISES = np.geomspace(0.02, 2, 32)  # in standard deviations of the target; each is weighted by its likelihood
SMALLEST_SPREAD = 1e-4  # million km², for a sea whose extent never varies


class Estimate(NamedTuple):
    """An extent in million km², and the last day of each input that went into it."""

    extent: float
    inputs: dict[str, np.datetime64]


Method = Callable[[Cases], Estimate | None]


class Term(NamedTuple):
    """An input by year, with the mean and the standard deviation of its coefficient's prior."""

    values: np.ndarray
    mean: float
    spread: float


def estimate_extent(cases: Cases) -> Estimate | None:
    """Forecast from whichever inputs `cases` has. None if it has no recent extent with enough earlier years."""
    if not (persistence := cases.persistence()):
        return None
    kept = ~np.isnan(persistence.extent.values)
    extent, years, observed = persistence.extent.values[kept], cases.years[kept], cases.observed[kept[:-1]]
    lasting = np.exp(-persistence.gap / MEMORY)
    spread = max(observed.std(), SMALLEST_SPREAD)
    used = [persistence.extent]

    def filled(one: Input) -> np.ndarray:
        used.append(one)
        return _filled(one.values[kept], extent)

    def scaled(values: np.ndarray) -> np.ndarray:
        deviation = values[:-1].std()
        varies = deviation > 1e-9 * abs(values).max()
        return values / deviation * spread * (1 - lasting) if varies else np.zeros_like(values)

    terms = [Term(extent, lasting, ICE_SPREAD * lasting**FADING), Term(scaled(years), 0, TREND_SPREAD)]
    areas, predictors = cases.latest_areas(), cases.predictors()
    area_mean = AREA_MEAN * (1 - lasting) * np.exp(-persistence.gap / AREA_MEMORY[cases.latest.hemisphere])
    terms += [Term(filled(area), area_mean / len(areas), ICE_SPREAD) for area in areas]
    if mean_area := cases.mean_area():
        terms.append(Term(filled(mean_area), 0, ICE_SPREAD))
    if volume := cases.log_volume():
        terms.append(Term(scaled(filled(volume)), VOLUME_MEAN, VOLUME_SPREAD))
    terms += [Term(scaled(filled(one)), 0, PREDICTOR_SPREAD / np.sqrt(len(predictors))) for one in predictors]

    drift = (DRIFT * spread * (1 - lasting)) ** 2 * np.minimum.outer(years - years[0], years - years[0])
    value = posterior_mean(observed, terms, drift, (spread * NOISES) ** 2)
    return Estimate(value, {one.name: one.last_day for one in used})


def posterior_mean(observed: np.ndarray, terms: list[Term], covariance: np.ndarray, noises: np.ndarray) -> float:
    """Predict the case that follows the `observed` ones, averaged over the variances of noise by their likelihood.

    `covariance` is that of anything else which the cases share. The level has a flat prior, for which one a
    hundred times as wide as the largest noise stands in.
    """
    inputs = np.column_stack([term.values - term.values[:-1].mean() for term in terms])  # (case, term)
    prior = observed.mean() + inputs @ [term.mean for term in terms]
    spreads = inputs * [term.spread for term in terms]
    covariance = covariance + spreads @ spreads.T + 100**2 * noises.max()

    # On the covariance's own axes the cases are independent, whatever the noise.
    variances, axes = np.linalg.eigh(covariance[:-1, :-1])
    residuals = axes.T @ (observed - prior[:-1])
    links = axes.T @ covariance[-1, :-1]
    totals = variances.clip(min=0) + noises[:, None]  # (noise, axis)
    log_likelihood = -0.5 * (residuals**2 / totals + np.log(totals)).sum(axis=1)
    corrections = (links * residuals / totals).sum(axis=1)
    return float(prior[-1] + np.average(corrections, weights=np.exp(log_likelihood - log_likelihood.max())))


def _filled(values: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """In a year that lacks an input, give it the value that the year's extent implies, which adds nothing new."""
    lacking = np.isnan(values)
    if not lacking.any():
        return values
    design = np.column_stack([np.ones_like(extent), extent - extent.mean()])
    line, *_ = np.linalg.lstsq(design[~lacking], values[~lacking])
    return np.where(lacking, design @ line, values)
