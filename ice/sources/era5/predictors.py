"""Turn ERA5's variables into the predictors of the paper's Table 3.1, as monthly means on the polar grid."""

import functools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, SOUTH, Hemisphere
from ice.core.grids.regrid import CoverageError, bilinear_from_pole, fill_from_nearest, mean_of_known
from ice.core.grids.space import Grid
from ice.core.variables import DEW_POINT, ICE_PREDICTORS, PRECIPITATION, Variable
from ice.sources.era5 import units
from ice.sources.era5.accumulation import set_accumulation_periods
from ice.sources.era5.fields import Field, polar_mean
from ice.sources.era5.months import Sampling, Steps, mean_of, steps_by_month
from ice.sources.era5.names import PARAMETERS
from ice.sources.era5.plausibility import over

log = logging.getLogger(__name__)

LEAST_COVER = {NORTH: 66.6, SOUTH: 60.0}  # files must reach from the pole to this latitude
MOST_SEA_AS_LAND = 0.5
Recipe = tuple[Steps, ...]  # the steps of the one or two variables that give a predictor


def specific_humidity(dew_point: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Tetens's formula over water, with the constants of ECMWF's model."""
    vapour = 611.21 * np.exp(17.502 * (dew_point - 273.16) / (dew_point - 32.19))
    return 0.621981 * vapour / (pressure - 0.378019 * vapour)


def _rain(total: np.ndarray, snow: np.ndarray) -> np.ndarray:
    return total - snow


# For each predictor, the sets of variables that give it, best first, and how a pair is combined.
_RECIPES: dict[str, list[tuple[str, ...]]] = {
    "ps": [("sp",)],
    "sfcWind": [("si10",), ("u10", "v10")],
    "huss": [("d2m", "sp"), ("q",)],
    "tas": [("t2m",)],
    "rsds": [("avg_sdswrf",), ("ssrd",)],
    "rlds": [("avg_sdlwrf",), ("strd",)],
    "prra": [("avg_tprate", "avg_tsrwe"), ("tp", "sf"), ("tp", "avg_tsrwe"), ("avg_tprate", "sf")],
    "prsn": [("avg_tsrwe",), ("sf",)],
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
    recipes: dict[str, Recipe]

    @property
    def fields(self) -> list[Field]:
        return [field for recipe in self.recipes.values() for steps in recipe for field in steps.fields]

    @property
    def is_preliminary(self) -> bool:
        """Whether any of the month's steps is ERA5T, which ECMWF may yet correct."""
        claims = (claim for recipe in self.recipes.values() for steps in recipe for claim in steps.claims)
        return any(claim.field.is_preliminary(claim.step) for claim in claims)

    def read(self, x: np.ndarray, y: np.ndarray, ocean: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each predictor over (y, x). It is NaN beyond the files' edge, and `tos` is NaN on land."""
        mean = functools.cache(lambda steps: mean_of(steps.maps()))
        for name, recipe in self.recipes.items():
            first, field = recipe[0], recipe[0].fields[0]
            if field.name == "d2m":
                self._check_mean(DEW_POINT, mean(first) if len(first.times) == 1 else next(first.maps()), field)
            if name == "prra":
                self._check_mean(PRECIPITATION, mean(first), field)
            if len(recipe) == 1:
                values = mean(first)
            elif name != "prra" and _step_by_step(recipe):
                values = mean_of(map(_PAIRS[name], first.maps(), recipe[1].maps()))  # they are not linear
            else:
                values = _PAIRS[name](*map(mean, recipe))
            self._check_mean(ICE_PREDICTORS[name], values, field)
            on_polar_grid = self._on_polar_grid(name, values, field, x, y, ocean)
            ICE_PREDICTORS[name].check(on_polar_grid, field.path)
            yield name, on_polar_grid

    def _check_mean(self, variable: Variable, values: np.ndarray, field: Field) -> None:
        area_mean = polar_mean(values, field)
        if not np.isnan(area_mean):  # a blank map is refused for what it is, later
            rounded = area_mean if area_mean < -1 else max(area_mean, 0)  # packing takes a zero just below 0
            over(variable, field.hemisphere).check_mean(rounded, field.path, self.month, units.remedy(field))

    def _on_polar_grid(
        self, name: str, values: np.ndarray, field: Field, x: np.ndarray, y: np.ndarray, ocean: np.ndarray
    ) -> np.ndarray:
        axes = (axis.astype(float).tobytes() for axis in (field.grid.lat, field.grid.lon, x, y))
        weights, covered = _weights(field.hemisphere, *axes)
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
        return values


def by_month(fields: list[Field], maps: object = "the ice") -> dict[int, MonthFields]:
    """Find the predictors that each month has in full. Files that do not cover the ice of the `maps` are refused."""
    for field in {field.grid: field for field in reversed(fields)}.values():
        _check_cover(field, maps)
    by_name = defaultdict(list)
    for field in fields:
        by_name[field.name].append(field)

    if levels := [field.level for field in by_name.get("q", ()) if field.level]:
        by_name["q"] = [field for field in by_name["q"] if field.level in (None, max(levels))]
    recipes = [recipe for own in _RECIPES.values() for recipe in own if set(recipe) <= by_name.keys()]
    steps = {name: steps_by_month(by_name[name]) for name in sorted(set().union(*recipes))}
    set_accumulation_periods(one for own in steps.values() for one in own.values())
    found: dict[int, dict[str, Recipe]] = defaultdict(dict)
    for predictor in _RECIPES:
        for month, recipe in _one_kind_throughout(predictor, steps).items():
            found[month][predictor] = _on_one_grid(recipe)
    if not found:
        fault = f"gives no whole month of any predictor; the variables are {', '.join(by_name)}"
        raise InputError(fields[0].path, fault, "See docs/seaice-inputs.md for those that are needed")
    whole = {month: MonthFields(month, own) for month, own in sorted(found.items())}
    _name_the_unused(fields, whole)
    return whole


def _check_cover(field: Field, maps: object) -> None:
    hemisphere, least = field.hemisphere, LEAST_COVER[field.hemisphere]
    try:
        field.grid.onto(Grid(np.sort(hemisphere.sign * np.array([least, 90])), np.arange(360.0)))
    except CoverageError as error:
        fault = f"does not cover the {hemisphere.region}, where {maps} is: {error}"
        remedy = "Download all longitudes, from 90°{0} to 30°{0} or at least to {1:g}°{0}"
        raise InputError(field.path, fault, remedy.format(hemisphere.letter, least)) from None


def _one_kind_throughout(predictor: str, steps: dict[str, dict[int, Steps]]) -> dict[int, Recipe]:
    """Choose each month's variables. Kinds that differ in value are never spliced: one must cover every month."""
    kinds: dict[str, dict[int, Recipe]] = defaultdict(dict)
    for names in _RECIPES[predictor]:
        for month in sorted(set.intersection(*(set(steps.get(name, ())) for name in names))):
            recipe = tuple(steps[name][month] for name in names)
            kinds[_kind(recipe)].setdefault(month, recipe)
    every_month = set().union(*kinds.values())
    for own in kinds.values() or [{}]:
        if own.keys() == every_month:
            return own
    most, *others = sorted(kinds.values(), key=len, reverse=True)
    other = next(own for own in others if own.keys() - most.keys())
    month, other_month = min(most.keys() - other.keys()), min(other.keys() - most.keys())
    fault = (
        f"gives {ICE_PREDICTORS[predictor].long_name} in {months.label(other_month)} from "
        f"{_described(other[other_month])}, but {most[month][0].fields[0].path} gives it in {months.label(month)} from "
        f"{_described(most[month])}. The two are different products, so a splice would put a jump in the record"
    )
    raise InputError(other[other_month][0].fields[0].path, fault, "Download the same variables for every month")


def _kind(recipe: Recipe) -> str:
    """Name what sets a recipe's values apart from those of the other recipes for its predictor."""
    name = recipe[0].fields[0].name
    # A mean wind's speed is less than the mean of its speeds, and the more so, the longer the mean.
    if name == "u10" and not (recipe[0].sampling is Sampling.HOURS and _step_by_step(recipe)):
        return _described(recipe)
    return "humidity aloft" if name == "q" else ""


def _described(recipe: Recipe) -> str:
    return f"{recipe[0].sampling.value} of {' and '.join(steps.fields[0].name for steps in recipe)}"


def _step_by_step(pair: Recipe) -> bool:
    return len(pair[0].times) > 1 and np.array_equal(pair[0].times, pair[1].times)


def _name_the_unused(fields: list[Field], whole: dict[int, MonthFields]) -> None:
    used = {(field.path, field.name) for month in whole.values() for field in month.fields}
    unused: dict[str, list[str]] = defaultdict(list)
    for field in fields:
        if (field.path, field.name) not in used:
            unused[field.name].append(field.path.name)
    for name, files in unused.items():
        more = f" and {len(files) - 6} more files" if len(files) > 6 else ""
        if name in PARAMETERS:
            why = "it has no whole month, lacks the variable that goes with it, or gives way to a better source"
        else:
            why = "it gives none of the nine predictors; name fields of your own under data.predictors"
        log.warning("%s in %s%s is not used: %s", name, ", ".join(files[:6]), more, why)


def _on_one_grid(recipe: Recipe) -> Recipe:
    first, *others = (field for steps in recipe for field in steps.fields)
    for field in others:
        if not field.grid.matches(first.grid):
            raise InputError(field.path, f"is on another grid than {first.path}", "Download both for the same area")
    return recipe


@functools.lru_cache(maxsize=4)
def _weights(hemisphere: Hemisphere, *axes: bytes) -> tuple[sparse.csr_array, np.ndarray]:
    """The interpolation from (lat, lon) to the polar grid's (x, y), and the cells that it reaches."""
    lat, lon, x, y = map(np.frombuffer, axes)
    grid = hemisphere.grid(x, y)
    weights, covered = bilinear_from_pole(lat, lon, grid.lat.to_numpy(), grid.lon.to_numpy())
    return weights.astype(np.float32), covered
