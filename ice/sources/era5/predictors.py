"""From ERA5's variables to the predictors of the paper's Table 3.1, as monthly means on the polar grid."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import polar_grid
from ice.core.grids.regrid import CoverageError, bilinear, fill_from_nearest, mean_of_known
from ice.core.grids.space import Grid
from ice.core.variables import ICE_PREDICTORS
from ice.sources.era5.fields import Field
from ice.sources.era5.months import Steps, mean_of, steps_by_month

ARCTIC_CIRCLE = 66.6
MOST_SEA_AS_LAND = 0.5
_ARCTIC = Grid(np.array([ARCTIC_CIRCLE, 90]), np.arange(360.0))


def specific_humidity(dew_point: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Tetens's formula over water, with the constants of ECMWF's model."""
    vapour = 611.21 * np.exp(17.502 * (dew_point - 273.16) / (dew_point - 32.19))
    return 0.621981 * vapour / (pressure - 0.378019 * vapour)


def _rain(total: np.ndarray, snow: np.ndarray) -> np.ndarray:
    return total - snow


# For each predictor, the sets of variables that give it, best first, and how a pair is combined.
_RECIPES: dict[str, list[tuple[str, ...]]] = {
    "ps": [("sp",)],
    "sfcWind": [("si10",), ("u10", "v10")],  # from monthly u and v, the speed is too low
    "huss": [("d2m", "sp"), ("q",)],
    "tas": [("t2m",)],
    "rsds": [("avg_sdswrf",), ("msdwswrf",), ("ssrd",)],
    "rlds": [("avg_sdlwrf",), ("msdwlwrf",), ("strd",)],
    "prra": [("avg_tprate", "avg_tsrwe"), ("mtpr", "msr"), ("tp", "sf")],
    "prsn": [("avg_tsrwe",), ("msr",), ("sf",)],
    "tos": [("sst",)],
}
_PAIRS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "sfcWind": np.hypot,
    "huss": specific_humidity,
    "prra": _rain,
}


@dataclass(frozen=True)
class MonthFields:
    """The ERA5 steps behind each predictor in one month."""

    month: int
    recipes: dict[str, tuple[Steps, ...]]

    @property
    def fields(self) -> list[Field]:
        return [field for recipe in self.recipes.values() for steps in recipe for field in steps.fields]

    def read(self, x: np.ndarray, y: np.ndarray, ocean: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each predictor over (y, x). It is NaN south of the files' edge, and `tos` is NaN on land."""
        mean = functools.cache(lambda steps: mean_of(steps.maps()))
        for name, recipe in self.recipes.items():
            if len(recipe) == 1:
                values = mean(recipe[0])
            elif name != "prra" and len(recipe[0].times) > 1 and np.array_equal(recipe[0].times, recipe[1].times):
                values = mean_of(map(_PAIRS[name], recipe[0].maps(), recipe[1].maps()))  # they are not linear
            else:
                values = _PAIRS[name](*map(mean, recipe))
            yield name, self._on_polar_grid(name, values, recipe[0].fields[0], x, y, ocean)

    def _on_polar_grid(
        self, name: str, values: np.ndarray, field: Field, x: np.ndarray, y: np.ndarray, ocean: np.ndarray
    ) -> np.ndarray:
        weights, covered = _weights(*(axis.astype(float).tobytes() for axis in (field.grid.lat, field.grid.lon, x, y)))
        values = mean_of_known(weights, values.astype(np.float32, copy=False).ravel()).reshape(ocean.shape)
        wanted = covered & ocean if name == "tos" else covered
        if np.count_nonzero(np.isnan(values) & wanted) > (name == "tos") * MOST_SEA_AS_LAND * np.count_nonzero(wanted):
            raise InputError(
                field.path, f"has missing values of {field.name} in {months.label(self.month)}", "Download it again"
            )
        if name == "tos":  # ERA5's land reaches over some of our coastal water
            values = fill_from_nearest(values)
        np.copyto(values, 0, where=values < 0)
        np.copyto(values, np.nan, where=~wanted)
        ICE_PREDICTORS[name].check(values, field.path)
        return values


def by_month(fields: list[Field]) -> dict[int, MonthFields]:
    """The predictors that each month has in full. Files that do not cover the Arctic are refused."""
    by_name, onto_arctic = defaultdict(list), functools.cache(lambda grid: grid.onto(_ARCTIC))
    for field in fields:
        try:
            onto_arctic(field.grid)
        except CoverageError as error:
            remedy = "Download all longitudes, from 90°N to 30°N or at least to the Arctic Circle"
            raise InputError(field.path, f"does not cover the Arctic: {error}", remedy) from None
        by_name[field.name].append(field)

    steps = {name: steps_by_month(own) for name, own in by_name.items()}
    found: dict[int, dict[str, tuple[Steps, ...]]] = defaultdict(dict)
    for predictor, recipes in _RECIPES.items():
        for recipe in recipes:
            for month in set.intersection(*(set(steps.get(name, ())) for name in recipe)):
                found[month].setdefault(predictor, _on_one_grid(tuple(steps[name][month] for name in recipe)))
    if not found:
        fault = f"gives no whole month of any predictor; the variables are {', '.join(by_name)}"
        raise InputError(fields[0].path, fault, "See docs/formats.md for those that are needed")
    return {month: MonthFields(month, recipes) for month, recipes in sorted(found.items())}


def _on_one_grid(recipe: tuple[Steps, ...]) -> tuple[Steps, ...]:
    first, *others = (field for steps in recipe for field in steps.fields)
    for field in others:
        if not field.grid.matches(first.grid):
            raise InputError(field.path, f"is on another grid than {first.path}", "Download both for the same area")
    return recipe


@functools.lru_cache(maxsize=4)
def _weights(*axes: bytes) -> tuple[sparse.csr_array, np.ndarray]:
    """The interpolation from (lat, lon) to the polar grid's (x, y), and the cells that it reaches."""
    lat, lon, x, y = map(np.frombuffer, axes)
    grid = polar_grid(x, y)
    to_lat = grid.lat.to_numpy()
    return bilinear(lat, lon, to_lat.clip(min=lat[0]), grid.lon.to_numpy()).astype(np.float32), to_lat >= lat[0]
