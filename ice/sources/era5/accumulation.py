"""Work out what ERA5's radiation and precipitation are accumulated over, which their units do not say.

They are issued for an hour, or in monthly means for a day. A mean of hourly files is still an hour's, and a sum of them
is the whole step's.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import DAY, HOUR
from ice.sources.era5 import units
from ice.sources.era5.claims import Claim
from ice.sources.era5.fields import polar_mean
from ice.sources.era5.months import Sampling, Steps
from ice.sources.era5.names import PARAMETERS
from ice.sources.era5.plausibility import over


class _Layout(NamedTuple):
    """What the files that are judged together have in common."""

    name: str
    units: str
    sampling: Sampling
    averages_hours: bool


def set_accumulation_periods(every_month: Iterable[Steps]) -> None:
    """Fill in `seconds` for each accumulation.

    Sub-daily steps hold an hour's, and sums their own length's. Daily and monthly means hold an hour's or a day's,
    and the magnitude tells which.
    """
    untold: dict[_Layout, list[tuple[Steps, Claim]]] = defaultdict(list)
    for steps in every_month:
        for field in filter(units.is_amount, steps.fields):
            if field.summed:
                steps.seconds[field] = field.summed * _step_seconds(steps)
            elif steps.sampling in (Sampling.MONTH, Sampling.DAYS):
                claim = next(claim for claim in steps.claims if claim.field is field)
                untold[_Layout(field.name, field.units, steps.sampling, field.averages_hours)].append((steps, claim))

    fitting = {layout: _fitting_periods(alike) for layout, alike in untold.items()}
    for layout, alike in untold.items():
        seconds = _settled(layout, fitting)
        if seconds is None:
            field = alike[0][1].field
            fault = f"does not say whether {field.name} is accumulated over an hour or a day, and either is plausible"
            raise InputError(field.path, fault, units.remedy(field))
        for steps, claim in alike:
            steps.seconds[claim.field] = seconds


def _step_seconds(steps: Steps) -> float:
    if steps.sampling is Sampling.MONTH:
        return months.last_day(steps.month).day * DAY
    return float(np.diff(steps.times).min() / np.timedelta64(1, "s"))


def _fitting_periods(alike: list[tuple[Steps, Claim]]) -> list[float]:
    """Find which of an hour and a day give a plausible polar mean.

    In a variable's own season only one can, so those months are read first, and one map is usually enough.
    """
    first = alike[0][1].field
    variable = PARAMETERS[first.name].plausible
    assert variable is not None
    plausible = over(variable, first.hemisphere)
    one_of_each = {months.calendar(steps.month): (steps.month, claim) for steps, claim in alike}
    for month, (field, step) in sorted(one_of_each.values(), key=lambda own: -plausible.mean_range(own[0])[0]):
        (values,) = field.read([step])
        amount = polar_mean(values, field) * units.to_ours(field, month)[0]
        fitting = [seconds for seconds in (HOUR, DAY) if plausible.is_plausible(amount / seconds, month)]
        if len(fitting) < 2:
            break
    return fitting


def _settled(layout: _Layout, fitting: dict[_Layout, list[float]]) -> float | None:
    """Choose a layout's period. Winter's sunshine and summer's snow fit both, and follow the other accumulations."""
    as_issued = HOUR if layout.averages_hours or layout.sampling is Sampling.DAYS else DAY
    if len(fitting[layout]) < 2:
        return next(iter(fitting[layout]), as_issued)  # what fits neither is refused when its month is read
    of_others = {own[0] for other, own in fitting.items() if len(own) == 1 and other.sampling is layout.sampling}
    if len(of_others) == 1:
        return of_others.pop()
    return None if of_others or layout.sampling is Sampling.DAYS else as_issued
