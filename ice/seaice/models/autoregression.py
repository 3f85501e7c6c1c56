"""The paper's time-series models of extent (section 3.1), by statsmodels.

Their coefficients are fitted up to the cut-off. Each forecast then starts from its own origin.
"""

import warnings
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.vector_ar import var_model

from ice.core import months
from ice.core.errors import InputError
from ice.seaice.cube import means_of
from ice.seaice.models.forecaster import Forecaster, Prediction, fit_shared
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record

FEWEST_MONTHS = 48
MOST_LAGS = 12


def _series(past: Record, fitted: xr.Dataset, names: list[str]) -> pd.DataFrame:
    """A row for each month. Where the Index lacks an observed month, the map's extent stands in."""
    cube, index = past.cube, months.from_times(past.cube.time)
    table = pd.DataFrame({name: cube[name].to_numpy() for name in ["extent", *names]}, index)
    stand_in = cube.map_extent.to_numpy() + fitted.extent_offset.to_numpy()[index % 12]
    return table.assign(extent=table.extent.fillna(pd.Series(stand_in, index))).loc[: past.last]


def _check_length(recipe: Recipe, count: int) -> None:
    if count < FEWEST_MONTHS:
        fault = f"leaves {count} complete months up to {recipe.cutoff}, and {recipe.name} needs {FEWEST_MONTHS}"
        raise InputError("split", fault, "Choose later test years")


class Sarima(Forecaster):
    """SARIMA (1,0,1)(0,1,1) over 12 months, with drift."""

    uses_past_extent = True

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        _check_length(recipe, len(past.observed))
        fitted = fit_shared(past)
        with warnings.catch_warnings(action="ignore"):  # about its own starting values
            fitted["coefficients"] = (
                "coefficient",
                cls._model(past, fitted).fit(disp=False, maxiter=200, return_params=True),
            )
        return cls(recipe, fitted)

    def lacks(self, record: Record, start: int) -> list[int]:
        seasons = range(start + 1, start + 13)  # it needs to have seen each calendar month
        return sorted(
            {*super().lacks(record, start), *(month - 12 for month in seasons if not record.has_recent_mean(month))}
        )

    def predict(self, past: Record) -> Prediction:
        model = self._model(past, self.fitted)
        return Prediction(
            extent=model.filter(self.fitted.coefficients.to_numpy(), cov_type="none").forecast(self.recipe.leads)
        )

    @staticmethod
    def _model(past: Record, fitted: xr.Dataset) -> SARIMAX:
        return SARIMAX(
            _series(past, fitted, []).extent.to_numpy(), order=(1, 0, 1), seasonal_order=(0, 1, 1, 12), trend="c"
        )


class Var(Forecaster):
    """A vector autoregression of extent, ice area and the predictors' area means.

    It works on their departures from a line for each calendar month, with the number of lags chosen by BIC.
    """

    uses_past_extent = True

    def __init__(self, recipe: Recipe, fitted: xr.Dataset) -> None:
        super().__init__(recipe, fitted)
        self.window = fitted.sizes["lag"]

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        _check_length(recipe, len(past.complete))
        means = means_of(past.cube)
        fitted = fit_shared(past, means)
        table = _series(past, fitted, ["area", *means]).dropna()
        years = table.index // 12 - recipe.next_year
        lines = [
            np.polyfit(years[table.index % 12 == index], table[table.index % 12 == index], 1) for index in range(12)
        ]
        fitted["lines"] = xr.DataArray(lines, dims=("month", "term", "variable"), coords={"variable": list(table)})
        departures = table - cls._lines(fitted, table.index.to_numpy(), recipe)
        varying = departures.std() > 1e-9 * table.abs().max()
        varying[["extent", "area"]] = True
        fitted = fitted.assign(spread=("variable", departures.std().to_numpy())).isel(variable=varying.to_numpy())

        scaled = departures.loc[:, varying] / fitted.spread.to_numpy()
        scaled = scaled.reindex(range(table.index[0], table.index[-1] + 1)).interpolate()  # over the gaps
        model = var_model.VAR(scaled.to_numpy())
        lags = model.select_order(max(1, min(MOST_LAGS, len(scaled) // (5 * scaled.shape[1])))).bic
        fitted["coefficients"] = ("lag", "effect", "cause"), model.fit(max(1, lags), trend="n").coefs
        return cls(recipe, fitted)

    def predict(self, past: Record) -> Prediction:
        names, spread = self.fitted["variable"].to_numpy().tolist(), self.fitted.spread.to_numpy()
        steps = np.arange(past.last - self.window + 1, past.last + self.recipe.leads + 1)
        normals = self._lines(self.fitted, steps, self.recipe)
        latest = (_series(past, self.fitted, names[1:]).to_numpy()[-self.window :] - normals[: self.window]) / spread
        departures = var_model.forecast(latest, self.fitted.coefficients.to_numpy(), None, self.recipe.leads)
        return Prediction(extent=normals[self.window :, 0] + departures[:, 0] * spread[0])

    @staticmethod
    def _lines(fitted: xr.Dataset, steps: np.ndarray, recipe: Recipe) -> np.ndarray:
        lines = fitted.lines.to_numpy()[steps % 12]
        return lines[:, 0] * (steps[:, None] // 12 - recipe.next_year) + lines[:, 1]
