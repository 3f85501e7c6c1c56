"""Gather one variable's steps by month, from files that are split in any way."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ice.core import months
from ice.core.variables import DAY, conversion
from ice.sources.era5.fields import Field

FEWEST_DAYS = 0.9  # of a month, for a mean of finer steps
HOUR = 3600.0
_ACCUMULATED = {"ssrd": 1.0, "strd": 1.0, "tp": 1000.0, "sf": 1000.0}  # to J m-2, or from m of water to kg m-2
_UNITS = {"sp": "Pa", "t2m": "K", "d2m": "K", "sst": "K"}


@dataclass(frozen=True, eq=False)
class Steps:
    """One variable in one month: a monthly mean, or finer steps in order with each time once."""

    pieces: list[tuple[Field, list[int]]]
    times: np.ndarray

    @property
    def fields(self) -> list[Field]:
        return [field for field, _ in self.pieces]

    def maps(self) -> Iterator[np.ndarray]:
        """In SI units, with accumulations as rates.

        A monthly mean holds a day's accumulation and any finer file an hour's. Their units do not say so.
        """
        for field, steps in self.pieces:
            factor, offset = 1.0, 0.0
            if field.name in _ACCUMULATED:
                factor = _ACCUMULATED[field.name] / (DAY if len(self.times) == 1 else HOUR)
            elif field.name in _UNITS and field.units:
                factor, offset = conversion(field.units, _UNITS[field.name], field.path)
            for values in field.read(steps):
                scaled = values if factor == 1 else values * factor
                yield scaled + offset if offset else scaled


def mean_of(maps: Iterator[np.ndarray]) -> np.ndarray:
    total, count = next(maps), 1
    for values in maps:
        total, count = np.add(total, values, dtype=float), count + 1
    return total / count if count > 1 else total


def steps_by_month(fields: list[Field]) -> dict[int, Steps]:
    """The months that these files of one variable cover in full. A monthly mean wins over finer steps."""
    monthly: dict[int, Steps] = {}
    finer = defaultdict(list)
    for field in fields:
        own_months = months.from_times(field.times)
        light = replace(field, times=field.times[:0])  # it travels with every month's task
        distinct = sorted(set(own_months.tolist()))
        one_a_month = len(distinct) == len(set(field.times.tolist()))
        for month in distinct:
            steps = np.flatnonzero(own_months == month)
            if one_a_month and len(distinct) > 1:
                monthly.setdefault(month, Steps([(light, steps[:1].tolist())], field.times[steps[:1]]))
            else:
                finer[month].append((light, steps, field.times[steps], one_a_month))
    joined = {month: _joined(pieces) for month, pieces in finer.items()}
    return {month: steps for month, steps in joined.items() if steps} | monthly


def _joined(pieces: list[tuple[Field, np.ndarray, np.ndarray, bool]]) -> Steps | None:
    places = [(field, step) for field, steps, _, _ in pieces for step in steps.tolist()]
    times, firsts = np.unique(np.concatenate([times for _, _, times, _ in pieces]), return_index=True)
    month = times[0].astype("datetime64[M]")
    days = np.arange(month, month + np.timedelta64(1, "M"), dtype="datetime64[D]")
    if len(np.unique(times.astype("datetime64[D]"))) < FEWEST_DAYS * len(days):
        # A file with a single step is a monthly mean, unless it is one of several for its month.
        lone = [(field, steps, own) for field, steps, own, single in pieces if single]
        if len({own[0] for _, _, own in lone}) != 1:
            return None
        return Steps([(lone[0][0], lone[0][1][:1].tolist())], lone[0][2][:1])
    stretches = itertools.groupby((places[first] for first in firsts), key=lambda place: place[0])
    return Steps([(field, [step for _, step in own]) for field, own in stretches], times)
