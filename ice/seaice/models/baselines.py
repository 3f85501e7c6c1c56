"""The simple forecasts that a network has to beat.

All are `normal(target) + share * (observed(start) - normal(start))`, applied alike to each cell and to
the extent series. They differ in the normal and the share.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

import numpy as np
import xarray as xr

from ice.seaice.models.forecaster import Forecaster, Prediction, fit_shared
from ice.seaice.record import Record
from ice.seaice.settings import Recipe

VARIABLES = ("siconc_filled", "extent")


class Rule(NamedTuple):
    normal: Literal["zero", "climatology", "recent", "trend"]
    share: float | None  # None: fitted for each calendar month and lead


RULES = {
    "persistence": Rule("zero", 1.0),
    "climatology": Rule("climatology", 0.0),
    "recent_mean": Rule("recent", 0.0),
    "trend": Rule("trend", 0.0),
    "anomaly_persistence": Rule("climatology", 1.0),
    "damped_persistence": Rule("recent", None),
}


def fit_damping(past: Record, name: str, leads: int, chosen: Iterable[int]) -> xr.DataArray:
    """The least-squares share of the start's anomaly that is left, by target `month` and `lead`."""
    products, squares = np.zeros((2, 12, leads))
    earlier: dict[int, np.ndarray] = {}
    for month in sorted(chosen):
        anomaly = past.read(name, month) - past.recent_mean(name, month)
        if np.isnan(anomaly).any():
            continue
        earlier = {start: values for start, values in earlier.items() if month - start <= leads}
        for start, values in earlier.items():
            products[month % 12, month - start - 1] += (values * anomaly).sum()
            squares[month % 12, month - start - 1] += (values * values).sum()
        earlier[month] = anomaly
    damping = np.divide(products, squares, out=np.zeros_like(products), where=squares > 0)
    return xr.DataArray(damping.clip(0, 1), {"month": range(1, 13), "lead": range(1, leads + 1)})


def fit_lines(past: Record, name: str, origin: int) -> xr.DataArray:
    """For each calendar `month`, a least-squares line: its `term`s are the value in year `origin` and the slope."""
    shape = past.cube[name].shape[1:]
    lines = np.zeros((12, 2, *shape), np.float32)
    for index in range(12):
        own = [
            month
            for month in sorted(past.observed)
            if month % 12 == index and not np.isnan(past.read(name, month)).any()
        ]
        years = np.array(own) // 12 - origin
        solver = np.linalg.pinv(np.vander(years, 2, increasing=True)) if len(own) > 1 else np.eye(2, len(own))
        for month, weights in zip(own, solver.T, strict=True):
            lines[index] += np.multiply.outer(weights, past.read(name, month))
    return xr.DataArray(
        lines, {"month": range(1, 13), "term": ["level", "slope"]}, ("month", "term", *past.cube[name].dims[1:])
    )


class Baseline(Forecaster):
    def __init__(self, recipe: Recipe, fitted: xr.Dataset) -> None:
        super().__init__(recipe, fitted)
        self.rule = RULES[recipe.name]
        self.uses_recent_mean = self.rule.normal == "recent"
        self.uses_past_extent = self.rule.share != 0

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        """Fit on all of `past`."""
        rule, fitted = RULES[recipe.name], fit_shared(past)
        for name in VARIABLES:
            if rule.normal == "climatology":
                fitted[f"{name}_climatology"] = past.climatology(name, past.observed)
            if rule.normal == "trend":
                fitted[f"{name}_line"] = fit_lines(past, name, recipe.test_from)
            if rule.share is None:
                fitted[f"{name}_damping"] = fit_damping(past, name, recipe.leads, past.observed)
        return cls(recipe, fitted)

    def predict(self, past: Record) -> Prediction:
        siconc, extent = (self._predict(past, name) for name in VARIABLES)
        if self.recipe.name != "recent_mean":
            return Prediction(siconc, extent)
        frequency = [past.recent_frequency(past.last + lead) for lead in range(1, len(siconc) + 1)]
        return Prediction(siconc, extent, probability=np.stack(frequency))

    def _predict(self, past: Record, name: str) -> np.ndarray:
        start, forecasts = past.last, []
        anomaly = past.read(name, start) - self._normal(past, name, start) if self.rule.share != 0 else 0
        for lead in range(1, self.recipe.leads + 1):
            share = self.rule.share
            if share is None:
                share = float(self.fitted[f"{name}_damping"][(start + lead) % 12, lead - 1])
            forecasts.append(self._normal(past, name, start + lead) + share * anomaly)
        return np.stack(forecasts)

    def _normal(self, past: Record, name: str, month: int) -> np.ndarray:
        match self.rule.normal:
            case "recent":
                return past.recent_mean(name, month)
            case "climatology":
                return self.fitted[f"{name}_climatology"].to_numpy()[month % 12]
            case "trend":
                level, slope = self.fitted[f"{name}_line"].to_numpy()[month % 12]
                return level + slope * (month // 12 - self.recipe.test_from)
            case "zero":
                return np.zeros((), np.float32)
