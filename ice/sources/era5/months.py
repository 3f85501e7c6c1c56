"""Gather one variable's steps by month, from files that are split in any way and may overlap."""

import enum
import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import HOUR
from ice.sources import whole_months
from ice.sources.era5 import units
from ice.sources.era5.claims import Claim, Claims, claims_by_month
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


@dataclass(frozen=True, eq=False)
class Steps:
    """One variable in one month: a monthly mean, or finer steps in order."""

    month: int
    sampling: Sampling
    claims: Claims  # where several have one time, they must be equal
    seconds: dict[Field, float]  # for every field, what an amount in it is accumulated over

    @property
    def fields(self) -> list[Field]:
        return list(self.seconds)

    @property
    def times(self) -> np.ndarray:
        return self.claims.times

    def maps(self) -> Iterator[np.ndarray]:
        """Read each step in the units that ice works in, with accumulations as rates."""
        chosen = map(self._agreed, self.times, self.claims.rivals())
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
    monthly = claims_by_month([field for field in fields if _is_monthly(field)])
    finer = claims_by_month([field for field in fields if not _is_monthly(field)])
    only_firsts = all(own.days == {1} for own in finer.values())
    one_a_month = all(len(own.times) == 1 for own in finer.values())
    found = {month: _steps(month, Sampling.MONTH, own) for month, own in monthly.items()}
    last = max([*finer, *monthly], default=None)
    in_part = []
    for month in sorted(finer.keys() - found.keys()):
        own = finer[month]
        sources = own.sources
        may_be_means = not any(field.snapshots for field in sources)
        if one_a_month and all(field.period is Period.UNKNOWN for field in sources):
            if not may_be_means:
                fault = f"has a single step of {sources[0].name}, which it does not show to be a monthly mean"
                raise InputError(sources[0].path, fault, f"{_USE_WHOLE_DAYS}; have cdo write its means as NetCDF")
            found[month] = _steps(month, Sampling.MONTH, own)
        elif only_firsts and may_be_means and all(field.period is Period.HOURS for field in sources):
            _check_hours(month, own, fewest=2)
            found[month] = _steps(month, Sampling.HOURS_OF_DAY, own)
        elif _is_whole(month, own.days, ends_record=month == last):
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


def _steps(month: int, sampling: Sampling, claims: Claims) -> Steps:
    best = claims.final_if_any()
    return Steps(month, sampling, best, dict.fromkeys(best.fields, HOUR))


def _is_whole(month: int, days: set[int], ends_record: bool) -> bool:
    enough = len(days) >= FEWEST_DAYS * months.last_day(month).day
    return enough and whole_months.is_whole(month, days, ends_record)


def _check_hours(month: int, claims: Claims, fewest: int) -> int:
    """Count the times of day that a month's steps fall on, and refuse them if they favour part of the day."""
    times, counts = np.unique(claims.times.astype(int) % 1440, return_counts=True)
    if len(times) < fewest or np.ptp(np.diff(times, append=times[0] + 1440)) or counts.min() < 0.75 * counts.max():
        field = claims.sources[0]
        listed = ", ".join(f"{time // 60:02d}:{time % 60:02d}" for time in times[:24])
        fault = f"has {field.name} in {months.label(month)} at hours that do not sample the whole day evenly: {listed}"
        raise InputError(field.path, fault, _USE_WHOLE_DAYS)
    return len(times)
