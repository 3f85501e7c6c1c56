"""The simple forecasts that a network has to beat.

All are `normal(target) + share * (observed(start) - normal(start))`, applied alike to each cell and to
the extent series. They differ in the normal and the share. Each one's chance of ice, and so its ice edge, is
calibrated as the U-Net's is.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
import xarray as xr

from ice.seaice.models.calibrated import CalibratedForecaster
from ice.seaice.models.forecaster import Prediction, fit_shared
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record

ICE, EXTENT = "siconc_filled", "extent"


def fit_damping(past: Record, name: str, leads: int, chosen: Iterable[int]) -> xr.DataArray:
    """Fit the least-squares share of the start's anomaly that is left, by target `month` and `lead`."""
    products, squares = np.zeros((2, 12, leads))
    earlier: dict[int, tuple[np.ndarray, float]] = {}  # each start's anomaly, and its sum of squares
    for month in sorted(chosen):
        anomaly = np.ravel(past.read(name, month) - past.recent_mean(name, month))
        own_square = np.einsum("i,i", anomaly, anomaly)
        if np.isnan(own_square):
            continue
        earlier = {start: kept for start, kept in earlier.items() if month - start <= leads}
        for start, (values, square) in earlier.items():
            products[month % 12, month - start - 1] += np.einsum("i,i", values, anomaly)
            squares[month % 12, month - start - 1] += square
        earlier[month] = anomaly, own_square
    damping = np.divide(products, squares, out=np.zeros_like(products), where=squares > 0)
    return xr.DataArray(damping.clip(0, 1), {"month": range(1, 13), "lead": range(1, leads + 1)})


def fit_lines(past: Record, name: str, origin: int) -> xr.DataArray:
    """Fit a line for each calendar `month`. Its `term`s are the value in year `origin` and the slope."""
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


class Baseline(CalibratedForecaster):
    """A normal for the target month, plus a share of the start's departure from its own normal."""

    normal: ClassVar[Literal["zero", "climatology", "recent", "trend"]]
    share: ClassVar[float | None]  # None: fitted for each calendar month and lead

    def __init__(self, recipe: Recipe, fitted: xr.Dataset) -> None:
        super().__init__(recipe, fitted)
        self.with_maps = bool(fitted.ocean.any())
        self.uses_recent_mean = self.normal == "recent"
        self.uses_past_extent = self.share != 0

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        fitted = fit_shared(past)
        for name in [ICE, EXTENT] if past.has_maps else [EXTENT]:
            if cls.normal == "climatology":
                fitted[f"{name}_climatology"] = past.climatology(name, past.observed)
            if cls.normal == "trend":
                fitted[f"{name}_line"] = fit_lines(past, name, recipe.next_year)
            if cls.share is None:
                fitted[f"{name}_damping"] = fit_damping(past, name, recipe.leads, past.observed)
        return cls(recipe, fitted)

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
    """The mean of the previous ten years. Uncalibrated, its chance of ice is how often those years had it."""

    normal, share = "recent", 0.0

    def predict(self, past: Record) -> Prediction:
        said = super().predict(past)
        if not self.with_maps or "calibration" in self.fitted:
            return said
        frequency = [past.recent_frequency(past.last + lead) for lead in range(1, self.recipe.leads + 1)]
        return replace(said, probability=np.stack(frequency))
