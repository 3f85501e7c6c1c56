"""Score forecasts of the dates against the daily maps, beside the same rule applied to the ten-year mean."""

import datetime
import functools
import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.grids.polar import hemisphere_of
from ice.seaice.dates.forecast import Dates, Paths, SeasonSoFar
from ice.seaice.dates.rule import EVENTS, NOT_REACHED, Event, first_day_past, middle
from ice.seaice.record import Record
from ice.seaice.valid_ice import ValidIce

TEN_YEAR_MEAN = "ten-year mean"  # with a space, which no forecaster's name has
LONGEST_GAP = 5  # days from one daily map to the next
# The scored starts, in months after the one in which the season opens. In the Arctic they are the ends of April to
# July for the melt, and of July to October for the advance.
MELT_STARTS, ADVANCE_STARTS = range(1, 5), range(-2, 2)
_KEYS = ["forecaster", "event", "region", "start_month"]


def date_score_table(record: Record, hindcasts: Mapping[str, xr.Dataset], targets: list[int]) -> pd.DataFrame:
    """Give a row for each forecaster, event, region and `start_month`, and one for `all` starts.

    `hindcasts` have `siconc(time, lead, y, x)` for the months `targets`. With too few daily maps there is no row.
    """
    scorer = _Scorer(record, hindcasts)
    rows = [row for target in targets if target - 1 in record.observed for row in scorer.sums(target - 1)]
    if not rows:
        return pd.DataFrame()
    cases = pd.DataFrame(rows).assign(starts=1)
    sums = pd.concat([cases, cases.assign(start_month="all")]).groupby([*_KEYS, "metric"]).sum()
    scores = (sums.total / sums.cells).unstack()[["mae", "bias", "dated", "coverage", "width", "brier"]]
    return scores.join(sums.xs("mae", level="metric")[["cells", "starts"]]).reset_index()


def observed_dates(record: Record, event: Event, season: range) -> np.ndarray:
    """Apply the rule to the season's daily maps, of which there must be one."""
    days = sorted(day for day in record.days if middle(season[0]) <= day <= middle(season[-1]))
    return first_day_past((day, event.to_go(record.read_day(day), monthly=False)) for day in days)


class _Scorer:
    """Scores one start after another, and keeps the observed dates of the seasons in hand."""

    def __init__(self, record: Record, hindcasts: Mapping[str, xr.Dataset]) -> None:
        self.record, self.hindcasts = record, hindcasts
        self.hemisphere, valid = hemisphere_of(record.cube), ValidIce(record)
        self.regions = {"all": valid.sea | valid.lakes, "offshore": valid.sea & ~valid.coast}
        self.observed_dates = functools.lru_cache(maxsize=len(EVENTS))(functools.partial(observed_dates, record))

    def sums(self, start: int) -> Iterator[dict[str, object]]:
        """Yield each score from one start, as a sum over cells."""
        leads = self._leads(start)
        seasons = {event: event.season(self.hemisphere, months.last_day(start)) for event in EVENTS}
        seasons = {event: season for event, season in seasons.items() if self._is_scored(event, season, start, leads)}
        if not seasons:
            return

        past, cells = self.record.until(start), self._cells_with_ice(start, leads)
        paths = Paths(past, leads, cells)
        forecasts = {name: _maps(hindcast, start, leads)[:, cells] for name, hindcast in self.hindcasts.items()}
        forecasts[TEN_YEAR_MEAN] = paths.normals  # it keeps no anomaly, so its paths are the ten years themselves
        ensembles = {name: paths.around(siconc) for name, siconc in forecasts.items()}
        for event, season in seasons.items():
            so_far = SeasonSoFar(event, past, leads, cells, {})
            observed = self.observed_dates(event, season).take(cells)
            observed[observed > so_far.horizon.toordinal()] = NOT_REACHED
            said = {name: so_far.dates(ensemble) for name, ensemble in ensembles.items()}
            in_play = _in_play(so_far, observed, said[TEN_YEAR_MEAN]) & ~past.read("pole_hole", start).take(cells)
            for region, within in self.regions.items():
                scored = in_play & within.take(cells)
                for name, dates in said.items():
                    keys = dict(zip(_KEYS, (name, event.name, region, months.label(start + 1)[-2:]), strict=True))
                    for metric, errors in _errors(so_far, dates, observed, scored).items():
                        yield keys | {"metric": metric, "total": np.nansum(errors), "cells": np.isfinite(errors).sum()}

    def _leads(self, start: int) -> int:
        """Count the months after `start` that have daily maps, a ten-year mean and a forecast in every hindcast."""

        def is_there(month: int) -> bool:
            return (
                month in self.record.observed
                and _has_days(self.record, middle(month - 1), middle(month))
                and self.record.has_recent_mean(month)
                and all((start, month) in cases for cases in self._cases)
            )

        return len(list(itertools.takewhile(is_there, range(start + 1, start + 13))))

    @functools.cached_property
    def _cases(self) -> list[set[tuple[int, int]]]:
        """For each hindcast, the start and the target month of its forecasts."""
        by_month = (one.fitted_to.assign_coords(time=months.from_times(one.time)) for one in self.hindcasts.values())
        return [{(month - lead, month) for month, lead in made.to_series().dropna().index} for made in by_month]

    def _is_scored(self, event: Event, season: range, start: int, leads: int) -> bool:
        """Whether this is one of the event's starts, and daily maps cover its season up to the horizon."""
        last = min(start + leads, season[-1])
        return (
            start - season[0] in (MELT_STARTS if event.is_melt else ADVANCE_STARTS)
            and last > max(start, season[0])
            and _has_days(self.record, middle(season[0]), middle(last))
        )

    def _cells_with_ice(self, start: int, leads: int) -> np.ndarray:
        """List the cells that had any ice in these months, in this year or the ten before. No other has a date."""
        ahead = range(start, start + leads + 1)
        maps = [read("siconc_filled", month) for month in ahead for read in (self.record.read, self.record.recent_mean)]
        return np.flatnonzero(functools.reduce(np.fmax, maps) > 0)


def _has_days(record: Record, first: datetime.date, last: datetime.date) -> bool:
    """Whether daily maps cover these days, with no long gap."""
    days = sorted(day.toordinal() for day in record.days if first <= day <= last)
    return bool(days) and np.diff([first.toordinal(), *days, last.toordinal()]).max() <= LONGEST_GAP


def _maps(hindcast: xr.Dataset, start: int, leads: int) -> np.ndarray:
    """Read the forecast from `start` over (lead, cell). The pole hole, which is not scored, is taken as full ice."""
    maps = [hindcast.siconc.sel(time=months.to_times(start + lead), lead=lead) for lead in range(1, leads + 1)]
    return np.nan_to_num(np.reshape(maps, (leads, -1)), nan=100)


def _in_play(so_far: SeasonSoFar, observed: np.ndarray, usual: Dates) -> np.ndarray:
    """Mark the cells that are scored: the event was still to come, and came in this or in one of the recent years."""
    was_to_come = (observed > so_far.seen_to.toordinal()) | (so_far.first_day > so_far.seen_to)
    return was_to_come & (np.isfinite(observed) | usual.is_possible)


def _errors(so_far: SeasonSoFar, dates: Dates, observed: np.ndarray, scored: np.ndarray) -> dict[str, np.ndarray]:
    """Give each `scored` cell's part of each score, which is NaN where the score does not apply.

    An event that does not come by the horizon counts as coming the day after, forecast or observed. So the error is the
    number of days on which the two disagree about whether it has come, and giving no date is no way to avoid one.
    """
    dates, observed = Dates(*(values[scored] for values in vars(dates).values())), observed[scored]
    truth, is_dated = so_far.within_sight(observed), np.isfinite(dates.median)
    error = so_far.within_sight(dates.median) - truth
    is_covered = (so_far.within_sight(dates.low) <= truth) & (truth <= so_far.within_sight(dates.high))
    return {
        "mae": abs(error),
        "bias": error,
        "brier": (dates.chance - (observed < NOT_REACHED)) ** 2,
        "dated": is_dated,
        "coverage": np.where(is_dated & ~np.isnan(dates.low), is_covered, np.nan),
        "width": np.where(is_dated, so_far.width(dates), np.nan),
    }
