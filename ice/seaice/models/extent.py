"""The forecasters of extent alone that work on time series: `extent`, and the field's references."""

import functools
import re
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from ice.core.errors import InputError
from ice.seaice.extent import EXTENT_ATTRS
from ice.seaice.models.forecaster import Forecaster, Prediction, fit_shared
from ice.seaice.outlook import references
from ice.seaice.outlook.cases import Cases
from ice.seaice.outlook.regression import Estimate, Method, estimate_extent
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.series import Series


class SeriesForecaster(Forecaster):
    """Forecasts the extent of the hemisphere, and of each region that the series have, from any day.

    Every start day and target month has a regression of its own, which takes a millisecond. So the fit stores
    the series up to its cut-off, and a forecast takes its coefficients from those and only its inputs from later.
    """

    method: ClassVar[Method]
    tables: ClassVar[tuple[str, ...] | None] = None  # of `Series` that the method reads, if not all
    uses_past_extent = True
    refits_at_each_start = False

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        return cls(recipe, fit_shared(past).assign(past.all_series.to_dataset(cls.tables)))

    @classmethod
    def trial(cls, recipe: Recipe, past: Record) -> Self:
        """Validate as a forecast is issued, on all years before each start. An old fit would overstate the errors."""
        trial = cls.fit(recipe, past)
        trial.refits_at_each_start = True
        return trial

    @functools.cached_property
    def history(self) -> Series:
        return Series.from_dataset(self.fitted)

    def estimates(self, past: Record, region: str | None = None) -> list[Estimate | None]:
        """Estimate each lead, by default for the whole hemisphere.

        There is no estimate from an extent that is old, or is defined otherwise than in the fit.
        """
        leads = range(1, self.recipe.leads + 1)
        if past.extent_source != self.fitted.attrs["extent_source"]:
            return [None for _ in leads]
        latest = past.all_series
        region = region or latest.whole
        history = latest if self.refits_at_each_start else self.history
        return [type(self).method(Cases(history, latest, region, past.last_day, past.last + lead)) for lead in leads]

    def predict(self, past: Record) -> Prediction:
        return Prediction(extent=_extents(self.estimates(past)))

    def forecasts(self, record: Record, starts: list[int]) -> Iterator[xr.Dataset]:
        """Add a variable `extent_in_REGION` for each region, whose attribute `region` is its name."""
        for start, forecast in zip(starts, super().forecasts(record, starts), strict=True):
            past = record.at_start(start)
            for region in (region for region in self.history.regions if region != self.history.whole):
                about = {**EXTENT_ATTRS, "long_name": f"extent of the region {region}", "region": region}
                name = "extent_in_" + re.sub(r"\W+", "_", region.lower())
                forecast[name] = "lead", _extents(self.estimates(past, region)).clip(min=0), about
            yield forecast

    def inputs(self, past: Record) -> dict[str, np.datetime64]:
        return {name: day for one in self.estimates(past) if one for name, day in one.inputs.items()}


def _extents(estimates: list[Estimate | None]) -> np.ndarray:
    return np.array([estimate.extent if estimate else np.nan for estimate in estimates])


class Extent(SeriesForecaster):
    method = estimate_extent


class DampedAnomaly(SeriesForecaster):
    method = references.damped_anomaly
    tables = ("extent",)


class DampedAnomalyDaily(SeriesForecaster):
    method = references.damped_anomaly_daily
    tables = ("extent", "daily_extent")

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        if past.series.whole not in past.series.columns("daily_extent"):
            fault = f"gives no extent up to {recipe.cutoff}, which {recipe.name} needs"
            raise InputError("data.daily_index", fault, "Name the Sea Ice Index's daily file")
        return super().fit(recipe, past)
