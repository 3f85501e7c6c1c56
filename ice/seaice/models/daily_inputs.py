"""Gather what the daily network is given at a start, and the examples that it learns from."""

import datetime
import itertools
import logging
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage, special
from torch import Tensor

from ice.core import months
from ice.seaice import days
from ice.seaice.models.forecaster import Prediction
from ice.seaice.nn.cells import CELLS_A_START, Cells
from ice.seaice.nn.daily import LEADS, Inputs
from ice.seaice.record import Record

log = logging.getLogger(__name__)

NEAR, FAR = 40_000, 120_000  # metres, as the standard deviations of the smoothing
LEAST_ICE = 0.02  # a cell with less than this, lately and in the forecast, keeps the monthly forecast
SUREST = 1e-4  # a chance is kept this far from 0 and 1, so that its logit is finite

MID_MONTH_STARTS = 360  # at most, beside every month's last day
LEAST_MONTH_ENDS = 100  # most forecasts start from one, so a few are each drawn from several times


class DailyInputs:
    """Makes the network's `Inputs` on the grid of `ocean(y, x)`, whose cells are `spacing` metres apart."""

    def __init__(self, ocean: np.ndarray, spacing: float) -> None:
        self._ocean, self._spacing = ocean, spacing
        self._water = {width: self._blurred(ocean.astype(np.float32), width) for width in (NEAR, FAR)}

    def __call__(self, past: Record, monthly: Prediction) -> tuple[np.ndarray, np.ndarray]:
        """Give the flat indices of the cells that may have ice, and their inputs as (input, lead, cell).

        `past` must have a latest day, and `monthly` is the forecast from its last whole month.
        """
        day, gone = days.recent_days(past, 1)[0], days.share_gone(past)
        forecast = np.asarray(monthly.siconc_raw).clip(0, 100) / 100
        path = _Path(past, forecast)
        latest, expected = days.latest_map(past) / 100, path.at(day.toordinal())
        last_3, last_10 = (np.mean([*map(past.read_day, days.recent_days(past, n))], axis=0) / 100 for n in (3, 10))
        angle = 2 * math.pi * day.timetuple().tm_yday / 365.25
        shared = {
            "latest": latest,
            "last_3": last_3,
            "last_10": last_10,
            "latest_near": self._smoothed(latest, NEAR),
            "latest_far": self._smoothed(latest, FAR),
            "expected": expected,
            "surprise_near": self._smoothed(latest - expected, NEAR),
            "surprise_far": self._smoothed(latest - expected, FAR),
            "change_near": self._smoothed(latest - last_10, NEAR),
            "last_month": past.read(days.ICE, past.last) / 100,
            "normal_now": days.normal_on(past, day) / 100,
            "water_near": self._water[NEAR],
            "sine": math.sin(angle),
            "cosine": math.cos(angle),
            "gone": gone,
        }
        most_ice = np.max([shared["latest_near"], last_10, *forecast[:LEADS]], axis=0)
        cells = np.flatnonzero(self._ocean & (most_ice >= LEAST_ICE))

        inputs = np.empty((len(Inputs._fields), min(LEADS, len(forecast)), len(cells)), np.float32)
        for index, target in enumerate(range(past.last + 1, past.last + 1 + inputs.shape[1])):
            is_running = index == 0 and gone > 0
            end = months.last_day(target).toordinal()
            middle = (day.toordinal() + 1 + end) / 2 if is_running else days.middle_of(target)
            period = path.at(middle)
            named = shared | {
                "monthly": forecast[index],
                "logit": special.logit(np.asarray(monthly.probability)[index].clip(SUREST, 1 - SUREST)),
                "period": period,
                "period_near": self._smoothed(period, NEAR),
                "normal": past.recent_mean(days.ICE, target) / 100,
                "frequency": past.recent_frequency(target),
                "months_ahead": (middle - day.toordinal()) / 30,
                "to_come": 1 - gone if is_running else 1.0,
                "so_far": gone * days.mean_so_far(past) / 100 if is_running else 0.0,
            }
            for place, name in enumerate(Inputs._fields):
                inputs[place, index] = np.take(named[name], cells) if np.ndim(named[name]) else named[name]
        return cells, inputs

    def _blurred(self, values: np.ndarray, metres: int) -> np.ndarray:
        return ndimage.gaussian_filter(values, metres / self._spacing, truncate=2.5)

    def _smoothed(self, values: np.ndarray, metres: int) -> np.ndarray:
        """Take the weighted mean of the water around each cell."""
        return self._blurred(values * self._ocean, metres) / self._water[metres].clip(min=1e-6)


class _Path:
    """The last whole month and the forecast months, joined by straight lines between their middles."""

    def __init__(self, past: Record, forecast: np.ndarray) -> None:
        self._maps = [past.read(days.ICE, past.last) / 100, *forecast[:LEADS]]
        if len(forecast) == 1:  # the rest of the running month lies beyond its middle
            normals = [past.recent_mean(days.ICE, past.last + lead) / 100 for lead in (1, 2)]
            self._maps.append((forecast[0] + np.nan_to_num(normals[1] - normals[0])).clip(0, 1))
        self._middles = [days.middle_of(past.last + lead) for lead in range(len(self._maps))]

    def at(self, ordinal: float) -> np.ndarray:
        before, later = divmod(float(np.interp(ordinal, self._middles, range(len(self._maps)))), 1)
        first = self._maps[int(before)]
        return (1 - later) * first + later * self._maps[int(before) + 1] if later else first


def training_days(past: Record, starts: Sequence[int], seed: int) -> dict[int, list[datetime.date]]:
    """Choose the days to learn from, for each of the monthly `starts` that has any: none, unless all seasons have."""
    ends = {start: months.last_day(start) for start in starts}
    month_ends = [(start, end) for start, end in ends.items() if days.latest_day(past.until(start))]
    if (seasons := len({start % 12 for start, _ in month_ends})) < 12:
        if past.days:
            log.info("Daily maps reach the end of only %d of the 12 calendar months, too few to learn from", seasons)
        return {}
    within = [(start, day) for day in sorted(past.days) if (start := months.last_whole(day)) in ends]
    within = [(start, day) for start, day in within if day != ends[start]]
    drawn = np.random.default_rng(seed).permutation(len(within))[:MID_MONTH_STARTS]
    copies = max(1, round(LEAST_MONTH_ENDS / len(month_ends)))
    chosen = sorted([*month_ends * copies, *(within[index] for index in drawn)])
    return {start: [day for _, day in own] for start, own in itertools.groupby(chosen, lambda pair: pair[0])}


def daily_cells(
    past: Record,
    chosen: dict[int, list[datetime.date]],
    monthly: Callable[[int], Prediction],
    gather: DailyInputs,
    seed: int,
    device: torch.device,
) -> Cells:
    """Draw examples for `DailyLoss` from the `chosen` days. `monthly` forecasts from the end of a month."""
    random = np.random.default_rng(seed)

    def cases() -> Iterator[tuple[Tensor]]:
        for start, own in chosen.items():
            said = monthly(start)
            for cells, inputs in (gather(past.until_day(day), said) for day in own):
                if len(cells):
                    kept = random.choice(len(cells), CELLS_A_START)
                    targets = [_observed(past, start + 1 + index, cells[kept]) for index in range(inputs.shape[1])]
                    yield (torch.tensor(np.concatenate([inputs[..., kept], [targets]])).to(device, torch.float16),)

    return Cells(cases())


def _observed(past: Record, month: int, cells: np.ndarray) -> np.ndarray:
    return past.read("siconc", month).take(cells) / 100 if month in past.observed else np.full(len(cells), np.nan)
