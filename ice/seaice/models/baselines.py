"""The simple forecasts that a network has to beat.

All are `normal(target) + share * (observed(start) - normal(start))`, applied alike to each cell and to
the extent series. They differ in the normal and the share.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
import xarray as xr

from ice.seaice.models.forecaster import Forecaster, Prediction, fit_shared
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record

ICE, EXTENT = "siconc_filled", "extent"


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
    """A normal for the target month, plus a share of the start's departure from its own normal."""

    normal: ClassVar[Literal["zero", "climatology", "recent", "trend"]]
    share: ClassVar[float | None]  # None: fitted for each calendar month and lead

    def __init__(self, recipe: Recipe, fitted: xr.Dataset, with_maps: bool = True) -> None:
        super().__init__(recipe, fitted)
        self.with_maps = with_maps and bool(fitted.ocean.any())
        self.uses_recent_mean = self.normal == "recent"
        self.uses_past_extent = self.share != 0

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        return cls(recipe, cls._fitted(recipe, past, [ICE, EXTENT] if past.has_maps else [EXTENT]))

    @classmethod
    def trial(cls, recipe: Recipe, past: Record) -> Self:
        """Fit the extent alone, which is all that the interval needs. The maps would take a hundred times as long."""
        return cls(recipe, cls._fitted(recipe, past, [EXTENT]), with_maps=False)

    @classmethod
    def _fitted(cls, recipe: Recipe, past: Record, names: list[str]) -> xr.Dataset:
        fitted = fit_shared(past)
        for name in names:
            if cls.normal == "climatology":
                fitted[f"{name}_climatology"] = past.climatology(name, past.observed)
            if cls.normal == "trend":
                fitted[f"{name}_line"] = fit_lines(past, name, recipe.next_year)
            if cls.share is None:
                fitted[f"{name}_damping"] = fit_damping(past, name, recipe.leads, past.observed)
        return fitted

    def predict(self, past: Record) -> Prediction:
        return Prediction(self._predict(past, ICE) if self.with_maps else None, self._predict(past, EXTENT))

    def _predict(self, past: Record, name: str) -> np.ndarray:
        start, forecasts = past.last, []
        anomaly = past.read(name, start) - self._normal(past, name, start) if self.share != 0 else 0
        for lead in range(1, self.recipe.leads + 1):
            share = self.share
            if share is None:
                share = float(self._array(f"{name}_damping")[(start + lead) % 12, lead - 1])
            forecasts.append(self._normal(past, name, start + lead) + share * anomaly)
        return np.stack(forecasts)

    def _normal(self, past: Record, name: str, month: int) -> np.ndarray:
        match self.normal:
            case "recent":
                return past.recent_mean(name, month)
            case "climatology":
                return self._array(f"{name}_climatology")[month % 12]
            case "trend":
                level, slope = self._array(f"{name}_line")[month % 12]
                return level + slope * (month // 12 - self.recipe.next_year)
            case "zero":
                return np.zeros((), np.float32)

    def _array(self, name: str) -> np.ndarray:
        return self.fitted.variables[name].to_numpy()


class Persistence(Baseline):
    normal, share = "zero", 1.0


class Climatology(Baseline):
    normal, share = "climatology", 0.0


class Trend(Baseline):
    normal, share = "trend", 0.0


class AnomalyPersistence(Baseline):
    normal, share = "climatology", 1.0


class DampedPersistence(Baseline):
    normal, share = "recent", None


class RecentMean(Baseline):
    """The mean of the previous ten years, whose chance of ice is how often those years had it."""

    normal, share = "recent", 0.0

    def predict(self, past: Record) -> Prediction:
        said = super().predict(past)
        if not self.with_maps:
            return said
        frequency = [past.recent_frequency(past.last + lead) for lead in range(1, self.recipe.leads + 1)]
        return replace(said, probability=np.stack(frequency))
