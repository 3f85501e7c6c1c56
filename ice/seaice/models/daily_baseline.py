"""Damped persistence from the latest day: the baseline that a forecast from daily maps has to beat.

It is damped persistence, plus fitted shares of three anomalies from the ten-year mean: the latest day's, that of the
running month so far, and the last whole month's. The shares depend on the lead, the day of the month and the season.
"""

import datetime
from collections.abc import Iterator
from typing import Self

import numpy as np
import xarray as xr

from ice.core import months
from ice.seaice import days
from ice.seaice.models.baselines import ICE, DampedPersistence
from ice.seaice.models.forecaster import Prediction
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record

ANOMALIES = ["latest_day", "month_so_far", "last_month"]
DAYS_GONE = (0, 9, 18, 27)  # of the running month. Shares are fitted for these, and interpolated between them
# Ridge penalties, in starts' worth of data, on a share's yearly mean and on the two harmonics of its season.
# They were chosen by leaving out each of 1999-2001 in turn. A long record outweighs them.
PENALTIES = np.array([0.1, 3, 3, 3, 3])


class DampedPersistenceDaily(DampedPersistence):
    """With no recent day it is damped persistence. From within a month, lead 1 joins the days so far with the rest."""

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        forecaster = super().fit(recipe, past)
        forecaster.fitted["daily_shares"] = forecaster._fit_shares(past)
        forecaster.fitted.attrs[days.FITTED_DAYS] = len(past.days)
        return forecaster

    def predict(self, past: Record) -> Prediction:
        """Correct damped persistence's maps. Its extent gives way to that of the map as the running month goes by."""
        monthly = super().predict(past)
        if monthly.siconc is None or not days.latest_day(past):
            return monthly
        table = self._array("daily_shares")[past.last % 12]
        weights = [np.interp(days.days_gone(past), DAYS_GONE, unit) for unit in np.eye(len(DAYS_GONE))]
        shares = np.tensordot(weights, table, 1).astype(np.float32)  # (lead, anomaly)
        left = _shares_left(past, self.recipe.leads)
        correction = np.tensordot(left[:, None] * shares, _anomalies(past), 1)
        siconc = _with_days_so_far(monthly.siconc, past) + correction
        of_map = self.extents(Prediction(siconc), past, past.last)["map_extent"]
        return Prediction(siconc, left * np.asarray(monthly.extent) + (1 - left) * of_map)

    def _fit_shares(self, past: Record) -> xr.DataArray:
        """Fit the shares to what damped persistence gets wrong, by least squares over all cells and starts."""
        leads, terms = self.recipe.leads, len(PENALTIES) * len(ANOMALIES)
        squares = np.zeros((len(DAYS_GONE), leads, terms, terms))
        products = np.zeros((len(DAYS_GONE), leads, terms))
        counts = np.zeros((len(DAYS_GONE), leads))
        for place, then, monthly in self._starts(past):
            anomalies = _anomalies(then).reshape(len(ANOMALIES), -1)
            season = _harmonics(then.last)
            square = np.kron(np.outer(season, season), anomalies @ anomalies.T)
            cases = zip(_with_days_so_far(monthly, then), _shares_left(then, leads), strict=True)
            for index, (forecast, left) in enumerate(cases):
                if (target := then.last + index + 1) in past.observed:
                    error = past.read(ICE, target) - forecast
                    squares[place, index] += left**2 * square
                    products[place, index] += left * np.kron(season, anomalies @ error.ravel())
                    counts[place, index] += 1

        one_start = squares[..., 0, 0] / counts.clip(min=1)
        ridge = one_start[..., None, None] * np.diag(PENALTIES.repeat(len(ANOMALIES)))
        solved = np.linalg.pinv(squares + ridge) @ products[..., None]  # 0 where there was no start
        coefficients = solved.reshape(len(DAYS_GONE), leads, len(PENALTIES), len(ANOMALIES))
        shares = np.einsum("mh,dlha->mdla", [_harmonics(month) for month in range(12)], coefficients)
        coords = {
            "month": range(1, 13),
            "days_gone": list(DAYS_GONE),
            "lead": range(1, leads + 1),
            "anomaly": ANOMALIES,
        }
        return xr.DataArray(shares, coords, attrs={"long_name": "share of each anomaly, by the last whole month"})

    def _starts(self, past: Record) -> Iterator[tuple[int, Record, np.ndarray]]:
        """Yield each start to learn from: its place in DAYS_GONE, the record then, and damped persistence's maps."""
        for start in sorted(past.observed):
            end, monthly = months.last_day(start), None
            for place, gone in enumerate(DAYS_GONE):
                day = end + datetime.timedelta(days=gone)
                if days.is_up_to_date(past, day) and not self.lacks(then := past.until_day(day), start):
                    monthly = self._predict(then, ICE) if monthly is None else monthly
                    yield place, then, monthly


def _anomalies(past: Record) -> np.ndarray:
    """Give the maps of ANOMALIES, over (anomaly, y, x)."""
    latest, gone = days.latest_day(past), days.days_gone(past)
    assert latest is not None
    of_day = days.latest_map(past) - days.normal_on(past, latest)
    of_month = past.read(ICE, past.last) - past.recent_mean(ICE, past.last)
    if not gone:
        return np.stack([of_day, np.zeros_like(of_day), of_month])
    so_far = days.mean_so_far(past) - days.normal_on(past, latest - datetime.timedelta(days=gone // 2))
    return np.stack([of_day, so_far, of_month])


def _with_days_so_far(monthly: np.ndarray, past: Record) -> np.ndarray:
    """Turn lead 1 of monthly forecasts into one of the running month's rest, and join it with the days so far."""
    if not (gone := days.days_gone(past)):
        return monthly
    end = months.last_day(past.last + 1)
    middle_of_rest = end - datetime.timedelta(days=(end.day - gone) // 2)
    rest = monthly[0] - past.recent_mean(ICE, past.last + 1) + days.normal_on(past, middle_of_rest)
    return np.concatenate([[days.joined(past, rest)], monthly[1:]])


def _shares_left(past: Record, leads: int) -> np.ndarray:
    """Give the share of each lead's month that is still to come."""
    return np.array([1 - days.share_gone(past), *[1] * (leads - 1)], np.float32)


def _harmonics(month: int) -> np.ndarray:
    angle = 2 * np.pi * month / 12
    return np.array([1, np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)])
