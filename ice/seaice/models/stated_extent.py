"""A forecaster of maps whose stated extent comes from the `extent` forecaster, with its maps made to agree."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from ice.core import months
from ice.seaice import days
from ice.seaice.agreement import with_edge_at, with_edge_of
from ice.seaice.models.forecaster import Forecaster, Prediction
from ice.seaice.record import Record

EXTENT_FOLDER = "extent"  # within the saved model of the maps
FAR_BETTER = 0.75  # as a ratio of RMSEs


class WithStatedExtent(Forecaster):
    """Forecasts as `maps` does, but moves each ice edge along its chances until the map has the extent of `extent`.

    The maps keep their own extent and interval at a lead for which `extent` has no forecast, and at the first leads
    if only they have seen the latest days. With predictors, which `extent` may not see, they also keep it at a lead
    where it was far better on the validation years.
    """

    def __init__(self, maps: Forecaster, extent: Forecaster) -> None:
        super().__init__(maps.recipe, maps.fitted)
        self.maps, self.extent = maps, extent
        self.keeps_own = _is_far_better(maps, extent)  # by lead
        self.window, self.uses_recent_mean = maps.window, maps.uses_recent_mean

    @property
    def seeds(self) -> list[int]:
        return self.maps.seeds

    def lacks(self, record: Record, start: int) -> list[int]:
        return self.maps.lacks(record, start)

    def inputs(self, past: Record) -> dict[str, np.datetime64]:
        return {} if self.keeps_own.all() else self.extent.inputs(past)

    def predict(self, past: Record) -> Prediction:
        return next(self.predictions(past, [past.last]))

    def predictions(self, record: Record, starts: list[int]) -> Iterator[Prediction]:
        streams = self.maps.predictions(record, starts), self.extent.predictions(record, starts)
        for start, own, stated in zip(starts, *streams, strict=True):
            extent = np.asarray(stated.extent).clip(min=0)
            extent[: self._fresher_leads(record.at_start(start))] = np.nan
            yield self._agreeing(own, extent, record.read("pole_hole", start), start)

    def _fresher_leads(self, past: Record) -> int:
        """Count the leads for which the maps know more: to the month after their latest day, if no series is daily."""
        latest = days.latest_day(past) if days.FITTED_DAYS in self.fitted.attrs else None
        series = past.series.daily_extent.index
        if latest is None or (len(series) and (latest - series[-1].date()).days <= days.MOST_DAYS_OLD):
            return 0
        return 1 + (latest > months.last_day(past.last))

    def _agreeing(self, own: Prediction, stated: np.ndarray, pole_hole: np.ndarray, start: int) -> Prediction:
        is_stated = ~np.isnan(stated) & ~self.keeps_own
        cell_area = self.fitted.cell_area.to_numpy()
        seen_area = cell_area * (self.fitted.ocean.to_numpy() & ~pole_hole)
        seen_extent = stated - self.offsets(start) - cell_area[pole_hole].sum() / 1e6
        probability = np.array(own.probability)
        for index in np.flatnonzero(is_stated):
            probability[index] = with_edge_at(probability[index], seen_area, seen_extent[index])

        siconc = with_edge_of(np.asarray(own.siconc_raw), probability)
        half_width, stated_width = self.maps.half_widths(start), self.extent.half_widths(start)
        if half_width is not None and stated_width is not None:
            half_width = np.where(is_stated, stated_width, half_width)
        extent = np.where(is_stated, stated, np.asarray(own.extent))
        return replace(own, siconc=siconc, probability=probability, extent=extent, half_width=half_width)

    def save(self, folder: Path) -> None:
        self.maps.save(folder)
        self.extent.save(folder / EXTENT_FOLDER)


def _is_far_better(maps: Forecaster, extent: Forecaster) -> np.ndarray:
    """Compare the two's errors of extent at each lead, on the validation cases that both have."""
    if not maps.predictors or "validation_error" not in maps.fitted or "validation_error" not in extent.fitted:
        return np.zeros(maps.recipe.leads, bool)
    own, other = xr.align(maps.fitted.validation_error, extent.fitted.validation_error)
    squares = [(errors**2).where(own.notnull() & other.notnull()).sum("validation_start") for errors in (own, other)]
    return np.asarray(squares[0] < FAR_BETTER**2 * squares[1])
