"""The simple forecasts that a network has to beat.

All are `normal(target) + share * (observed(start) - normal(start))`, applied alike to each cell and to
the extent series. They differ in the normal and the share.
"""

from typing import Literal, NamedTuple, Self

import numpy as np
import xarray as xr

from ice.seaice.forecaster import Forecaster, fit_shared
from ice.seaice.record import Record
from ice.seaice.settings import Recipe

RECENT_YEARS = 10
VARIABLES = ("siconc_filled", "extent")


class Rule(NamedTuple):
    normal: Literal["zero", "climatology", "recent"]
    share: float | None  # None: fitted for each calendar month and lead


RULES = {
    "persistence": Rule("zero", 1.0),
    "climatology": Rule("climatology", 0.0),
    "recent_mean": Rule("recent", 0.0),
    "anomaly_persistence": Rule("climatology", 1.0),
    "damped_persistence": Rule("recent", None),
}


def recent_mean(past: Record, name: str, month: int) -> np.ndarray:
    """The mean of the same calendar month in the previous ten years, or in as many as there are."""
    return past.mean(name, range(month - 12 * RECENT_YEARS, month, 12))


def fit_damping(past: Record, name: str, leads: int) -> xr.DataArray:
    """The least-squares share of the start's anomaly that is left, by target `month` and `lead`."""
    products, squares = np.zeros((2, 12, leads))
    earlier: dict[int, np.ndarray] = {}
    for month in sorted(past.observed):
        anomaly = past.read(name, month) - recent_mean(past, name, month)
        if np.isnan(anomaly).any():
            continue
        earlier = {start: values for start, values in earlier.items() if month - start <= leads}
        for start, values in earlier.items():
            products[month % 12, month - start - 1] += (values * anomaly).sum()
            squares[month % 12, month - start - 1] += (values * values).sum()
        earlier[month] = anomaly
    damping = np.divide(products, squares, out=np.zeros_like(products), where=squares > 0)
    return xr.DataArray(damping.clip(0, 1), {"month": range(1, 13), "lead": range(1, leads + 1)})


class Baseline(Forecaster):
    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        """Fit on all of `past`."""
        rule, fitted = RULES[recipe.name], fit_shared(past)
        for name in VARIABLES:
            if rule.normal == "climatology":
                fitted[f"{name}_climatology"] = past.climatology(name, past.observed)
            if rule.share is None:
                fitted[f"{name}_damping"] = fit_damping(past, name, recipe.leads)
        return cls(recipe, fitted)

    def lacks(self, record: Record, start: int) -> list[int]:
        lacking = super().lacks(record, start)
        if RULES[self.recipe.name].normal == "recent":
            for month in range(start, start + self.recipe.leads + 1):
                if record.observed.isdisjoint(range(month - 12 * RECENT_YEARS, month, 12)):
                    lacking.append(month - 12)
        return sorted(set(lacking))

    def predict(self, past: Record) -> tuple[np.ndarray, np.ndarray]:
        siconc, extent = (self._predict(past, name) for name in VARIABLES)
        return siconc, extent

    def _predict(self, past: Record, name: str) -> np.ndarray:
        start, forecasts = past.last, []
        anomaly = past.read(name, start) - self._normal(past, name, start)
        for lead in range(1, self.recipe.leads + 1):
            share = RULES[self.recipe.name].share
            if share is None:
                share = float(self.fitted[f"{name}_damping"][(start + lead) % 12, lead - 1])
            forecasts.append(self._normal(past, name, start + lead) + share * anomaly)
        return np.stack(forecasts)

    def _normal(self, past: Record, name: str, month: int) -> np.ndarray:
        match RULES[self.recipe.name].normal:
            case "recent":
                return recent_mean(past, name, month)
            case "climatology":
                return self.fitted[f"{name}_climatology"].to_numpy()[month % 12]
            case "zero":
                return np.zeros((), np.float32)
