"""Measure a fit's errors on the validation years. They give its interval and its calibration, and rank it."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.seaice.extent import ICE_EDGE
from ice.seaice.models.calibrated import CalibratedForecaster
from ice.seaice.models.forecaster import Forecaster, Prediction
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.verification.calibration import Reliability, concentration_logits, interval_half_widths

log = logging.getLogger(__name__)

CALIBRATION_CELLS = 4000  # of each map: neighbours say nearly the same, and the sample moves on with each start
_ERRORS = {
    "validation_error": {"long_name": "stated less observed extent", "units": "1e6 km2"},
    "validation_mse": {"long_name": "mean squared error of the map over observed water", "units": "%2"},
}


class ValidationErrors:
    """Collects the errors of `trial`, which was fitted before the validation years, from each of `starts`."""

    def __init__(self, trial: Forecaster, past: Record) -> None:
        self.trial, self.past = trial, past
        self.targets = set(past.within(trial.recipe.validation))
        candidates = range(trial.recipe.before_validation.last, max(self.targets, default=0))
        self.starts = [start for start in candidates if self.leads(start) and not trial.lacks(past, start)]
        self.errors = {name: np.full((len(self.starts), trial.recipe.leads), np.nan) for name in _ERRORS}

    def leads(self, start: int) -> list[int]:
        """List the leads from `start` whose target is an observed month of the validation years."""
        return [lead for lead in range(1, self.trial.recipe.leads + 1) if start + lead in self.targets]

    def add(self, start: int, said: Prediction) -> None:
        """Measure the errors of the prediction from `start`."""
        stated = said.extent
        # The maps' extent takes as long as all the rest. Finding it checks their shape, so do it once.
        if stated is None or np.isnan(stated).any() or start == self.starts[0]:
            stated = self.trial.extents(said, self.past, start)["extent"]
        for lead in self.leads(start):
            case = self.starts.index(start), lead - 1
            self.errors["validation_error"][case] = stated[lead - 1] - self.past.read("extent", start + lead)
            if said.siconc is not None:
                observed = self.past.read("siconc", start + lead)
                self.errors["validation_mse"][case] = _mean_squared_error(said.siconc[lead - 1], observed)

    def summary(self) -> xr.Dataset:
        """Give the errors by `validation_start` and `lead`, and the interval, as a fit stores them."""
        errors = {name: (("validation_start", "lead"), self.errors[name], attrs) for name, attrs in _ERRORS.items()}
        summary = _with_interval(xr.Dataset(errors, {"validation_start": months.to_times(np.array(self.starts, int))}))
        if "half_width" not in summary:
            log.warning("%s has no interval, as it has no extent in the validation years", self.trial.recipe.name)
        return summary


def _mean_squared_error(siconc: np.ndarray, observed: np.ndarray) -> float:
    squares = np.square(siconc.clip(0, 100) - observed)
    count = squares.size - np.count_nonzero(np.isnan(squares))
    return float(np.fmax(squares, 0).sum()) / count if count else np.nan  # in a fifth of nanmean's time


def validate(trial: Forecaster, past: Record) -> xr.Dataset:
    """Forecast the validation years with `trial`, summarise its errors and, if its class asks for it, calibrate it."""
    errors, reliability = ValidationErrors(trial, past), Reliability(trial.recipe.leads)
    water = np.flatnonzero(trial.fitted.ocean)
    stride = max(1, water.size // CALIBRATION_CELLS)
    for start, said in zip(errors.starts, trial.predictions(past, errors.starts), strict=True):
        errors.add(start, said)
        if isinstance(trial, CalibratedForecaster) and said.siconc is not None:
            for lead in errors.leads(start):
                _count(reliability, lead, said.siconc[lead - 1], past, start + lead, water[start % stride :: stride])
    if not reliability.counts.any():
        return errors.summary()
    return errors.summary().assign(calibration=(("lead", "coefficient"), reliability.fit()))


def _count(
    reliability: Reliability, lead: int, siconc: np.ndarray, past: Record, target: int, cells: np.ndarray
) -> None:
    """Count those of `cells`, on the flattened grid, that were observed in the month `target`."""
    if past.has_recent_mean(target):
        observed = past.read("siconc", target).take(cells)
        known = ~np.isnan(observed)
        logits, frequency = concentration_logits(siconc.take(cells)), past.recent_frequency(target).take(cells)
        reliability.add(lead, logits[known], frequency[known], observed[known] >= ICE_EDGE)


def fit_and_validate(kind: type[Forecaster], recipe: Recipe, past: Record) -> Forecaster:
    """Fit a forecaster that is not a network, and give it what a trial fit shows on the validation years."""
    forecaster, earlier = kind.fit(recipe, past), recipe.before_validation
    try:
        trial = kind.trial(earlier, past.until(earlier.last))
    except InputError as error:
        log.warning("%s has no interval, as it cannot be fitted before the validation years: %s", recipe.name, error)
        return forecaster
    forecaster.fitted = forecaster.fitted.assign(validate(trial, past))
    return forecaster


def mean_of_members(members: Sequence[xr.Dataset]) -> xr.Dataset:
    """Average the summaries of an ensemble's members. That of the extent's errors is the error of their mean."""
    if "validation_error" not in members[0]:
        return xr.Dataset()
    errors = xr.concat([member[list(_ERRORS)] for member in members], "member", join="exact")
    return _with_interval(errors.mean("member", keep_attrs=True))


def ranking(summaries: Mapping[str, xr.Dataset]) -> pd.DataFrame:
    """Rank forecasters on the validation cases that all have, by the RMSE of their maps and by that of extent."""
    validated = {name: summary for name, summary in summaries.items() if "half_width" in summary}
    table = pd.DataFrame(index=pd.Index(summaries, name="forecaster"))
    for metric, name, power in (("rmse", "validation_mse", 1), ("extent_rmse", "validation_error", 2)):
        cases = pd.DataFrame({key: _by_case(summary[name]) for key, summary in validated.items()})
        shared = cases.dropna(axis="columns", how="all").dropna()
        table[metric] = np.sqrt((shared**power).mean())
        table[f"{metric}_cases"] = len(shared) * table[metric].notna()
        table[f"{metric}_rank"] = table[metric].rank(method="min")
    return table.sort_values(["rmse", "extent_rmse"]).reset_index()


def _by_case(errors: xr.DataArray) -> pd.Series:
    return errors.reset_coords(drop=True).assign_coords(lead=range(errors.sizes["lead"])).to_series()


def _with_interval(summary: xr.Dataset) -> xr.Dataset:
    errors = summary.validation_error.to_numpy()
    place, index = np.nonzero(~np.isnan(errors))
    if not len(place):
        return summary
    lead = index + 1
    calendar = (months.from_times(summary.validation_start)[place] + lead) % 12
    widths = interval_half_widths(errors[place, index], calendar, lead, errors.shape[1])
    return summary.assign(half_width=(("month", "lead"), widths))
