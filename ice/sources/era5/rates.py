"""Convert ERA5's values to the units that ice works in, and its accumulations to rates.

An accumulation is issued for an hour, or in monthly means for a day, and its units do not say which. A mean of hourly
files is still an hour's, and a sum of them is the whole step's.
"""

from collections.abc import Callable, Iterable

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import DAY, HOUR, conversion, converts
from ice.sources.era5.fields import Field
from ice.sources.era5.names import PARAMETERS
from ice.sources.whole_months import last_day_of


def is_amount(field: Field) -> bool:
    """Whether a field is an accumulation, and no one has turned it into a rate."""
    amount = PARAMETERS[field.name].amount
    return bool(amount) and converts(_units(field), amount)


def to_our_units(field: Field, month: int, seconds: float = 1.0) -> tuple[float, float]:
    """Find the factor and offset for a field's values in one month. An amount gathered over so many `seconds`."""
    parameter = PARAMETERS[field.name]
    where = f"{field.path}: {field.name}"
    if is_amount(field):
        return conversion(_units(field), parameter.amount, where)[0] / seconds, 0.0
    return conversion(_units(field), parameter.units, where, last_day_of(month).day)


def hour_or_day(field: Field, found: Iterable[int], mean_amount: Callable[[int], float], usual: float | None) -> float:
    """Find whether daily or monthly steps hold an hour's accumulation or a day's, from their magnitude.

    `mean_amount` gives the Arctic mean in a month among `found`. A factor of 24 is wider than the plausible range in
    any month of the variable's own season, so those are tried first. If none tells, the `usual` period stands.
    """
    plausible = PARAMETERS[field.name].plausible
    assert plausible is not None
    of_each_season = {months.calendar(month): month for month in found}.values()
    for month in sorted(of_each_season, key=lambda month: -plausible.mean_range(month)[0]):
        amount = mean_amount(month)
        fits = [seconds for seconds in (HOUR, DAY) if plausible.is_plausible(amount / seconds, month)]
        if len(fits) < 2:
            return fits[0] if fits else usual or DAY  # what fits neither is refused when its month is read
    if usual is None:
        fault = f"does not say whether {field.name} is accumulated over an hour or a day, and either is plausible"
        raise InputError(field.path, fault, units_remedy(field))
    return usual


def units_remedy(field: Field) -> str:
    """Say how to mend a field whose magnitude is implausible."""
    if not is_amount(field):
        return "Correct its units, or download it again"
    units = _units(field)
    return (
        f"Say in the units of {field.name} what it is accumulated over: '{units}/hour', '{units}/day' or "
        f"'{units}/month'. If it is a flux, give it '{PARAMETERS[field.name].units}'"
    )


def _units(field: Field) -> str:
    """The field's units. A mean rate or humidity that was computed with xarray keeps those of what it was made from."""
    is_derived = field.name.startswith("avg_") or field.name == "q"
    if not field.units.strip() or (is_derived and any(converts(field.units, own) for own in ("J m-2", "m", "K"))):
        return PARAMETERS[field.name].issued_in
    return field.units
