"""Conversion between units, for every reader. UDUNITS, on which the CF conventions rest, parses and converts them."""

import functools
import re
import unicodedata

from ice.core.errors import InputError

HOUR, DAY, YEAR = 3600.0, 86_400.0, 365.25 * 86_400.0  # seconds
GRAVITY = 9.80665  # m s-2
WATER_DENSITY = 1000.0  # kg m-3

# What files write and UDUNITS does not know, or takes for something else: to it C is a coulomb and mb a millibarn.
_SPELLINGS = {
    r"^((deg(rees?)?|°)[ _]*)?k(elvin)?$": "K",
    r"^((deg(rees?)?|°)[ _]*)?c(elsius)?$": "degC",
    r"^(mb|hpa)$": "hPa",
    r"^pa$": "Pa",
    r"^gpm$": "m",
    r"^(fraction|dimensionless|\(?0 ?- ?1\)?)$": "1",
    r" (of water( equivalent)?|w\.?e\.?)(?= |/|$)": "",
    r"^w ?(?=[m/])": "W ",
    r"^kg ?/ ?m\^?2 ?s$": "kg m-2 s-1",
    r"(?<=[gm\d])(?=(m|s|d|day|yr|year)-\d)(?<!^m(?=m-))": " ",
    r"\bmon\b": "month",
    r"\bsq\.? ?km\b": "km2",
    r"\bmillion\b": "1e6",
}
# Units that convert by way of a constant, which multiplies the file's: a depth of water, and geopotential.
_EQUIVALENTS = {
    "kg m-2": f"{WATER_DENSITY} kg m-3",
    "kg m-2 s-1": f"{WATER_DENSITY} kg m-3",
    "m": f"{1 / GRAVITY} s2 m-1",
}


def conversion(given: object, wanted: str, where: object, month_days: int | None = None) -> tuple[float, float]:
    """The factor and offset that take values from the units `given` to the units `wanted`.

    A rate per month is spread over `month_days`, or else over a twelfth of a year.
    """
    if found := _conversion(str(given), wanted, month_days):
        return found
    fault = f"has the units '{given}', which are not known to convert to {wanted}"
    raise InputError(where, fault if str(given).strip() else "has no units", f"Give it in '{wanted}', and say so")


def converts(given: object, wanted: str) -> bool:
    """Whether the two are units of one quantity."""
    return _conversion(str(given), wanted, None) is not None


@functools.lru_cache(maxsize=256)
def _conversion(given: str, wanted: str, month_days: int | None) -> tuple[float, float] | None:
    if given == wanted:
        return 1.0, 0.0
    import cf_units  # most files are in the units that we work in

    spelling = _respelt(given)
    if month_days:
        spelling = re.sub(r"months?\b", f"({month_days} day)", spelling)
    with cf_units.suppress_errors():
        try:
            unit = cf_units.Unit(spelling)
        except ValueError:
            return None
        if not unit.is_udunits():
            return None
        if wanted in _EQUIVALENTS and not unit.is_convertible(wanted) and not unit.is_time_reference():
            unit *= cf_units.Unit(_EQUIVALENTS[wanted])
        if not unit.is_convertible(wanted) or unit.convert(2.0, wanted) <= unit.convert(1.0, wanted):
            return None  # UDUNITS also converts a unit to its reciprocal
        offset = unit.convert(0.0, wanted)
        return float(f"{unit.convert(1.0, wanted) - offset:.12g}"), offset


def _respelt(units: str) -> str:
    units = unicodedata.normalize("NFKC", units).replace("\u2212", "-").strip()
    for pattern, spelling in _SPELLINGS.items():
        units = re.sub(pattern, spelling, units, flags=re.IGNORECASE)
    return units
