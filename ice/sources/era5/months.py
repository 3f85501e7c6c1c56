"""Gather one variable's steps by month, from files that are split in any way and may overlap."""

import enum
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import HOUR
from ice.sources import whole_months
from ice.sources.era5 import units
from ice.sources.era5.fields import Field
from ice.sources.io.overlap import choose
from ice.sources.io.time_axis import Period

log = logging.getLogger(__name__)

FEWEST_DAYS = 0.9  # of a month, for a mean of finer steps
_MAY_BE_ZERO = ("ssrd", "avg_sdswrf", "tp", "avg_tprate", "sf", "avg_tsrwe", "u10", "v10")
_USE_WHOLE_DAYS = "Download monthly means, or hours that are spread evenly over every day"


class Sampling(enum.Enum):
    """What the steps of one month are."""

    MONTH = "monthly means"
    HOURS_OF_DAY = "monthly means by hour of day"
    DAYS = "daily steps"
    HOURS = "sub-daily steps"


class Claim(NamedTuple):
    """One step of one file."""

    field: Field
    step: int


ByTime = dict[int, list[Claim]]  # by minutes since 1970


@dataclass(frozen=True, eq=False)
class Steps:
    """One variable in one month: a monthly mean, or finer steps in order."""

    month: int
    sampling: Sampling
    times: np.ndarray
    claims: list[list[Claim]]  # for each time; where there are several, they must be equal
    seconds: dict[Field, float]  # for every field, what an amount in it is accumulated over

    @property
    def fields(self) -> list[Field]:
        return list(self.seconds)

    def maps(self) -> Iterator[np.ndarray]:
        """Read each step in the units that ice works in, with accumulations as rates."""
        chosen = map(self._agreed, self.times, self.claims)
        for field, own in itertools.groupby(list(chosen), lambda claim: claim.field):
            yield from self._read(field, [claim.step for claim in own])

    def _agreed(self, time: np.datetime64, rivals: list[Claim]) -> Claim:
        if len(rivals) == 1:
            return rivals[0]
        when = months.label(self.month) if self.sampling is Sampling.MONTH else time

        def read(claim: Claim) -> np.ndarray:
            (values,) = self._read(claim.field, [claim.step])
            return values

        remedy = "Keep the later download, in which ECMWF may have corrected it, and move the other out of the folder"
        return choose(rivals, f"{rivals[0].field.name} in {when}", read, lambda claim: claim.field.path, remedy=remedy)

    def _read(self, field: Field, steps: list[int]) -> Iterator[np.ndarray]:
        factor, offset = units.to_ours(field, self.month, self.seconds[field])
        for values in field.read(steps):
            if field.name not in _MAY_BE_ZERO and not values[-1].any() and not np.nan_to_num(values).any():
                fault = f"has a step of {field.name} that is zero everywhere, in {months.label(self.month)}"
                raise InputError(field.path, fault, "Download it again")
            scaled = values if factor == 1 else values * factor
            yield scaled + offset if offset else scaled


def mean_of(maps: Iterator[np.ndarray]) -> np.ndarray:
    total, count = next(maps), 1
    for values in maps:
        total, count = np.add(total, values, dtype=float), count + 1
    return total / count if count > 1 else total


def steps_by_month(fields: list[Field]) -> dict[int, Steps]:
    """Find the months that these files of one variable cover in full. A monthly mean wins over finer steps."""
    monthly = _claims([field for field in fields if _is_monthly(field)])
    finer = _claims([field for field in fields if not _is_monthly(field)])
    only_firsts = all(_days_of(month, own) == {1} for month, own in finer.items())
    one_a_month = all(len(own) == 1 for own in finer.values())
    found = {month: _steps(month, Sampling.MONTH, own) for month, own in monthly.items()}
    in_part = []
    for month in sorted(finer.keys() - found.keys()):
        own = finer[month]
        sources = [claim.field for rivals in own.values() for claim in rivals]
        may_be_means = not any(field.snapshots for field in sources)
        if one_a_month and all(field.period is Period.UNKNOWN for field in sources):
            if not may_be_means:
                fault = f"has a single step of {sources[0].name}, which it does not show to be a monthly mean"
                raise InputError(sources[0].path, fault, f"{_USE_WHOLE_DAYS}; have cdo write its means as NetCDF")
            found[month] = _steps(month, Sampling.MONTH, own)
        elif only_firsts and may_be_means and all(field.period is Period.HOURS for field in sources):
            _check_hours(month, own, fewest=2)
            found[month] = _steps(month, Sampling.HOURS_OF_DAY, own)
        elif _is_whole(month, _days_of(month, own), ends_record=month == max(finer.keys() | monthly.keys())):
            hours = _check_hours(month, own, fewest=1 if may_be_means else 2)
            found[month] = _steps(month, Sampling.HOURS if hours > 1 else Sampling.DAYS, own)
        else:
            in_part.append(month)
    for field in fields:
        if np.isnat(field.times).any():
            log.warning("%s: means of %s over part of a month are left out", field.path, field.name)
    if in_part:
        log.warning("%s has too few days for a mean of %s", fields[0].name, months.listing(in_part))
    return found


def _is_monthly(field: Field) -> bool:
    if field.period is Period.MONTH and field.snapshots:
        fault = f"has one hour of each month of {field.name}, not monthly means"
        raise InputError(field.path, fault, _USE_WHOLE_DAYS)
    return field.period is Period.MONTH


def _claims(fields: list[Field]) -> dict[int, ByTime]:
    """Sort the steps of these fields by month and by time."""
    found: dict[int, ByTime] = defaultdict(lambda: defaultdict(list))
    for field in fields:
        light = replace(field, times=field.times[:0])  # it travels with every month's task
        steps = np.flatnonzero(~np.isnat(field.times))
        times = field.times[steps].astype("datetime64[M]" if field.period is Period.MONTH else "datetime64[m]")
        minutes = times.astype("datetime64[m]").astype(int)
        for step, month, minute in zip(
            steps.tolist(), months.from_times(times).tolist(), minutes.tolist(), strict=True
        ):
            found[month][minute].append(Claim(light, step))
    return dict(found)


def _steps(month: int, sampling: Sampling, claims: ByTime) -> Steps:
    minutes = sorted(claims)
    best = [_final_if_any(claims[minute]) for minute in minutes]
    seconds = {claim.field: HOUR for rivals in best for claim in rivals}
    return Steps(month, sampling, np.array(minutes, "datetime64[m]"), best, seconds)


def _final_if_any(rivals: list[Claim]) -> list[Claim]:
    if len(rivals) == 1:
        return rivals
    return [claim for claim in rivals if not claim.field.is_preliminary(claim.step)] or rivals


def _days_of(month: int, claims: ByTime) -> set[int]:
    start = int(months.to_times(month).astype("datetime64[m]").astype(int))
    return {(minute - start) // 1440 + 1 for minute in claims}


def _is_whole(month: int, days: set[int], ends_record: bool) -> bool:
    enough = len(days) >= FEWEST_DAYS * months.last_day(month).day
    return enough and whole_months.is_whole(month, days, ends_record)


def _check_hours(month: int, claims: ByTime, fewest: int) -> int:
    """Count the times of day that a month's steps fall on, and refuse them if they favour part of the day."""
    times, counts = np.unique(np.array(list(claims)) % 1440, return_counts=True)
    if len(times) < fewest or np.ptp(np.diff(times, append=times[0] + 1440)) or counts.min() < 0.75 * counts.max():
        field = next(iter(claims.values()))[0].field
        listed = ", ".join(f"{time // 60:02d}:{time % 60:02d}" for time in times[:24])
        fault = f"has {field.name} in {months.label(month)} at hours that do not sample the whole day evenly: {listed}"
        raise InputError(field.path, fault, _USE_WHOLE_DAYS)
    return len(times)
