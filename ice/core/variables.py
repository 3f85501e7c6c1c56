"""Names, units and plausible magnitudes of both jobs' predictors."""

from dataclasses import dataclass, field

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import DAY

MM_A_DAY = 1 / DAY  # in kg m-2 s-1


@dataclass(frozen=True)
class Variable:
    long_name: str
    units: str
    lowest: float
    peak: tuple[float, float]
    """Where the largest value of a monthly or seasonal map must lie. A wrong unit misses it by far."""
    mean: tuple[float, float] = field(default=(-np.inf, np.inf), kw_only=True)
    """Where a map's area mean must lie: a summer's for melt, and a month's over the Arctic for sea ice."""
    floors: tuple[float, ...] = field(default=(), kw_only=True)
    """The least mean in each calendar month, for a variable that nearly vanishes for part of the year."""

    def check(self, values: np.ndarray, where: object) -> None:
        """Refuse a map whose magnitude shows that its units are not what the file says."""
        low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
        if low < self.lowest or not self.peak[0] <= high <= self.peak[1]:
            fault = f"has an implausible magnitude for {self.long_name}: {low:.3g} to {high:.3g} {self.units}"
            raise InputError(where, fault, "Correct its units or its missing value")

    def mean_range(self, month: int | None = None) -> tuple[float, float]:
        """The plausible area means in the month of this number, or at any time."""
        if month is None or not self.floors:
            return self.mean
        return self.floors[months.calendar(month) - 1], self.mean[1]

    def is_plausible(self, mean: float, month: int | None = None) -> bool:
        low, high = self.mean_range(month)
        return low <= mean <= high

    def check_mean(
        self, mean: float, where: object, month: int | None = None, remedy: str = "Correct its units"
    ) -> None:
        """Refuse an area mean that shows wrong units, such as an hour's total given as a day's."""
        if not self.is_plausible(mean, month):
            low, high = self.mean_range(month)
            when = "" if month is None else f" in {months.label(month)}"
            fault = (
                f"has an implausible magnitude for {self.long_name}{when}: "
                f"its area mean is {mean:.4g} {self.units}, not {low:.4g} to {high:.4g}"
            )
            raise InputError(where, fault, remedy)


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
    "tas": Predictor("air temperature", "K", 150, (230, 345), (("tas",), ("TREFHT",)), mean=(230, 320)),
    "zg500": Predictor(
        "500 hPa height", "m", 3500, (4500, 7000), (("zg500",), ("zg",), ("Z500",)), 50_000, mean=(4700, 6300)
    ),
    "clt": Predictor("cloud cover", "%", -20, (5, 125), (("clt",), ("CLDTOT",)), mean=(5, 101)),
    "radiation": Predictor(
        "incoming radiation",
        "W m-2",
        0,
        (150, 1400),
        (("radiation",), ("rsds", "rlds"), ("FSDS", "FLDS")),
        mean=(150, 900),
    ),
    "prsn": Predictor(
        "snowfall", "kg m-2 s-1", -1e-4, (5e-7, 3e-3), (("prsn",), ("PRECSC", "PRECSL")), mean=(1.5e-7, 5e-5)
    ),
}
VARIABLES = {name for predictor in PREDICTORS.values() for name in predictor.variables}

# Of sea ice. The means leave room around ERA5's north of 60°N, and around those north of the Arctic Circle.
_SUNSHINE = (0, 2, 10, 25, 25, 25, 25, 25, 10, 4, 0, 0)  # W m-2
_RAIN = tuple(MM_A_DAY * least for least in (0, 0, 0, 0, 0, 0.15, 0.15, 0.15, 0.15, 0, 0, 0))
_SNOW = tuple(MM_A_DAY * least for least in (0.1, 0.1, 0.1, 0.1, 0.1, 0.02, 0.005, 0.01, 0.05, 0.1, 0.1, 0.1))
ICE_PREDICTORS = {
    "ps": Variable("surface pressure", "Pa", 30_000, (80_000, 120_000), mean=(90_000, 106_000)),
    "sfcWind": Variable("wind speed at 10 m", "m s-1", 0, (0, 60), mean=(0.5, 15)),
    "huss": Variable("near-surface specific humidity", "1", 0, (0, 0.06), mean=(2.5e-4, 0.012)),
    "tas": Variable("air temperature", "K", 150, (230, 345), mean=(225, 305)),
    "rsds": Variable("downward shortwave radiation", "W m-2", 0, (0, 700), mean=(0, 400), floors=_SUNSHINE),
    "rlds": Variable("downward longwave radiation", "W m-2", 0, (60, 700), mean=(110, 420)),
    "prra": Variable("rainfall", "kg m-2 s-1", 0, (0, 3e-3), mean=(0, 7 * MM_A_DAY), floors=_RAIN),
    "prsn": Variable("snowfall", "kg m-2 s-1", 0, (0, 3e-3), mean=(0, 4 * MM_A_DAY), floors=_SNOW),
    "tos": Variable("sea surface temperature", "K", 240, (260, 320), mean=(265, 295)),
}
PRECIPITATION = Variable("precipitation", "kg m-2 s-1", 0, (0, 3e-3), mean=(0.3 * MM_A_DAY, 7 * MM_A_DAY))
DEW_POINT = Variable("dew point", "K", 150, (220, 320), mean=(215, 300))
