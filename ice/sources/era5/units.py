"""Convert ERA5's values to the units that ice works in, and its accumulations to rates."""

from ice.core import months
from ice.core.units import conversion, converts
from ice.sources.era5.fields import Field
from ice.sources.era5.names import PARAMETERS


def is_amount(field: Field) -> bool:
    """Whether a field is an accumulation, and no one has turned it into a rate."""
    amount = PARAMETERS[field.name].amount
    return bool(amount) and converts(_units(field), amount)


def to_ours(field: Field, month: int, seconds: float = 1.0) -> tuple[float, float]:
    """Find the factor and offset for a field's values in one month. An amount gathered over so many `seconds`."""
    parameter = PARAMETERS[field.name]
    where = f"{field.path}: {field.name}"
    if is_amount(field):
        return conversion(_units(field), parameter.amount, where)[0] / seconds, 0.0
    return conversion(_units(field), parameter.units, where, months.last_day(month).day)


def remedy(field: Field) -> str:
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
