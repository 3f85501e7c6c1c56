"""Names, units and plausible magnitudes of both jobs' predictors."""

import re
from dataclasses import dataclass

import numpy as np

from ice.core.errors import InputError

DAY, YEAR = 86_400.0, 365.25 * 86_400.0  # seconds
GRAVITY = 9.80665  # m s-2

# For each unit that we work in, the (factor, offset) from every spelling that files use.
_CONVERSIONS: dict[str, dict[tuple[str, ...], tuple[float, float]]] = {
    "K": {
        ("k", "kelvin", "degk", "degreesk"): (1, 0),
        ("c", "degc", "celsius", "degreec", "degreesc", "degreecelsius", "degreescelsius", "°c"): (1, 273.15),
    },
    "m": {
        ("m", "gpm", "meter", "meters", "metres"): (1, 0),
        ("dam",): (10, 0),
        ("m2s-2", "m2/s2"): (1 / GRAVITY, 0),
    },
    "Pa": {("pa",): (1, 0), ("hpa", "mb", "mbar", "millibar", "millibars"): (100, 0)},
    "%": {("%", "percent"): (1, 0), ("1", "fraction", "(0-1)"): (100, 0)},
    "W m-2": {("wm-2", "w/m2"): (1, 0)},
    "kg m-2 s-1": {
        ("kgm-2s-1", "kg/m2/s", "kg/m2s", "mms-1", "mm/s"): (1, 0),
        ("ms-1", "m/s"): (1000, 0),
        ("mmday-1", "mmd-1", "mm/day", "mm/d", "kgm-2day-1"): (1 / DAY, 0),
        ("mmyr-1", "mmyear-1", "mm/yr", "mm/year", "kgm-2yr-1"): (1 / YEAR, 0),
    },
}


def conversion(given: object, wanted: str, where: object) -> tuple[float, float]:
    """The factor and offset that take values from the units `given` to the units `wanted`."""
    spelling = re.sub(r"[\s_*^.]", "", str(given).lower())
    for spellings, step in _CONVERSIONS[wanted].items():
        if spelling in spellings:
            return step
    raise InputError(where, f"has the units '{given}', which are not known", f"Convert it to {wanted}")


@dataclass(frozen=True)
class Variable:
    long_name: str
    units: str
    lowest: float
    peak: tuple[float, float]
    """Where the largest value of a monthly or seasonal map must lie. A wrong unit misses it by far."""

    def check(self, values: np.ndarray, where: object) -> None:
        """Refuse a map whose magnitude shows that its units are not what the file says."""
        low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
        if low < self.lowest or not self.peak[0] <= high <= self.peak[1]:
            fault = f"has an implausible magnitude for {self.long_name}: {low:.3g} to {high:.3g} {self.units}"
            raise InputError(where, fault, "Correct its units or its missing value")


@dataclass(frozen=True)
class Predictor(Variable):
    recipes: tuple[tuple[str, ...], ...]
    """The variables whose sum it is: in summer files, in CMIP or in CESM history files."""
    level: float | None = None  # Pa

    @property
    def cmip(self) -> tuple[str, ...]:
        return self.recipes[-2]  # CESM's recipe is last

    @property
    def variables(self) -> set[str]:
        return {name for recipe in self.recipes for name in recipe}


# Of melt.
PREDICTORS = {
    "tas": Predictor("air temperature", "K", 150, (230, 345), (("tas",), ("TREFHT",))),
    "zg500": Predictor("500 hPa height", "m", 3500, (4500, 7000), (("zg500",), ("zg",), ("Z500",)), 50_000),
    "clt": Predictor("cloud cover", "%", -20, (5, 125), (("clt",), ("CLDTOT",))),
    "radiation": Predictor(
        "incoming radiation", "W m-2", 0, (150, 1400), (("radiation",), ("rsds", "rlds"), ("FSDS", "FLDS"))
    ),
    "prsn": Predictor("snowfall", "kg m-2 s-1", -1e-4, (5e-7, 3e-3), (("prsn",), ("PRECSC", "PRECSL"))),
}
VARIABLES = {name for predictor in PREDICTORS.values() for name in predictor.variables}

ICE_PREDICTORS = {
    "ps": Variable("surface pressure", "Pa", 30_000, (80_000, 120_000)),
    "sfcWind": Variable("wind speed at 10 m", "m s-1", 0, (0, 60)),
    "huss": Variable("near-surface specific humidity", "1", 0, (0, 0.06)),
    "tas": PREDICTORS["tas"],
    "rsds": Variable("downward shortwave radiation", "W m-2", 0, (0, 700)),
    "rlds": Variable("downward longwave radiation", "W m-2", 0, (60, 700)),
    "prra": Variable("rainfall", "kg m-2 s-1", 0, (0, 3e-3)),
    "prsn": Variable("snowfall", "kg m-2 s-1", 0, (0, 3e-3)),
    "tos": Variable("sea surface temperature", "K", 240, (260, 320)),
}
