"""The one interface of networks and baselines, and the post-processing that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import STAMP
from ice.seaice.cube import SICONC_ATTRS, mean_of, means_of, own_means_of, predictor_names
from ice.seaice.extent import EXTENT_ATTRS, fit_offset, map_extent
from ice.seaice.provenance import check_product, product_of
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record, recent_years

RECIPE_FILE, FITTED_FILE = "settings.json", "fitted.nc"

_MAP_ATTRS = {
    "siconc": SICONC_ATTRS,
    "siconc_raw": {"long_name": "concentration before post-processing", "units": "%", "grid_mapping": "crs"},
    "probability": {"long_name": "chance of 15% ice or more", "units": "1", "grid_mapping": "crs"},
}
_EXTENT_NAMES = {
    "extent": "the forecaster's stated extent",
    "map_extent": "extent of the forecast map, with the month's offset",
    "extent_low": "lower end of the 90% interval",
    "extent_high": "upper end of the 90% interval",
}


@dataclass(frozen=True)
class Prediction:
    """What a forecaster has to say, with lead as the first axis. Maps are (lead, y, x)."""

    siconc: np.ndarray | None = None  # percent
    extent: np.ndarray | None = None  # million km²; where it is None or NaN, the map's is stated
    siconc_raw: np.ndarray | None = None
    probability: np.ndarray | None = None
    half_width: np.ndarray | None = None  # of the extent's 90% interval; by default from the validation errors


class Forecaster(ABC):
    """Anything fitted on past months that forecasts by lead.

    `fitted` holds the grid, the masks and every fitted array, so that a saved forecaster needs only the
    recent months to work elsewhere.
    """

    is_network: ClassVar[bool] = False
    is_small: ClassVar[bool] = True  # several fits may share a GPU
    window = 1  # the months, up to the start, that must all be there; the settings may give another number
    uses_recent_mean = False
    uses_past_extent = False

    def __init__(self, recipe: Recipe, fitted: xr.Dataset) -> None:
        self.recipe, self.fitted = recipe, fitted
        self.window = recipe.window or self.window
        self.predictors: list[str] = fitted.attrs.get("predictors", "").split()

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        """Fit on all of `past`, which ends at the recipe's cut-off."""
        return cls(recipe, fit_shared(past))

    @classmethod
    def trial(cls, recipe: Recipe, past: Record) -> Self:
        """Fit a forecaster that only has its errors on the validation years measured. It may leave out its maps."""
        return cls.fit(recipe, past)

    @classmethod
    def load(cls, recipe: Recipe, fitted: xr.Dataset, folder: Path) -> Self:
        """Rebuild a saved forecaster. Override it, with `save`, to keep files of your own in `folder`."""
        return cls(recipe, fitted)

    @property
    def seeds(self) -> list[int]:
        return [self.recipe.training.seed] if self.is_network else []

    @abstractmethod
    def predict(self, past: Record) -> Prediction:
        """Forecast the `recipe.leads` months after `past.last`."""

    def predictions(self, record: Record, starts: list[int]) -> Iterator[Prediction]:
        """Predict from each of `starts`. A forecaster may share work among them, if none sees past its own start."""
        return (self.predict(record.at_start(start)) for start in starts)

    def combine(self, members: Sequence[Prediction]) -> Prediction:
        """Make one prediction of those of an ensemble's members: by default, their mean."""
        fields = {name: [getattr(member, name) for member in members] for name in vars(members[0])}
        return Prediction(**{name: np.mean(values, axis=0) for name, values in fields.items() if values[0] is not None})

    def lacks(self, record: Record, start: int) -> list[int]:
        """List the missing months without which there can be no forecast from `start`."""
        present = record.complete if self.predictors else record.observed
        lacking = {month for month in range(start - self.window + 1, start + 1) if month not in present}
        return sorted(lacking | {month - 12 for month in self._normals(start) if not record.has_recent_mean(month)})

    def misses(self, record: Record, start: int) -> list[int]:
        """List the months that a forecast would use if the record had them, other than gaps that training knew."""
        seen = set(months.from_times(self.fitted.observed_time).tolist())
        wanted = {month for normal in self._normals(start) for month in recent_years(normal)}
        return sorted(month for month in wanted - record.observed if month in seen or month > max(seen))

    def _normals(self, start: int) -> range:
        return range(start - self.window + 1, start + self.recipe.leads + 1) if self.uses_recent_mean else range(0)

    def forecast(self, record: Record, start: int) -> xr.Dataset:
        """Forecast the months after `start`, by `lead`, from no data later than `start`.

        `siconc` is clipped to 0-100, and maps are NaN on land (section 4.5). Extents are on the definition of
        the cube's `extent`.
        """
        return next(self.forecasts(record, [start]))

    def forecasts(self, record: Record, starts: list[int]) -> Iterator[xr.Dataset]:
        """Yield a `forecast` from each of `starts`, which ascend."""
        for start in starts:
            self._check(record, start)
        for start, said in zip(starts, self.predictions(record.at_start(starts[-1]), starts), strict=True):
            yield self._finished(said, record, start)

    def extents(self, said: Prediction, record: Record, start: int) -> dict[str, np.ndarray]:
        """Give a prediction's stated `extent` by lead and, if it has maps, their `map_extent`."""
        self._check_shapes(said)
        stated = np.full(self.recipe.leads, np.nan) if said.extent is None else np.asarray(said.extent)
        if said.siconc is None:
            return {"extent": stated}
        ice, area = said.siconc * self.fitted.ocean.to_numpy(), self.fitted.cell_area.to_numpy()
        measured = map_extent(ice, record.read("pole_hole", start), area) + self.offsets(start)
        return {"extent": np.where(np.isnan(stated), measured, stated), "map_extent": measured}

    def _finished(self, said: Prediction, record: Record, start: int) -> xr.Dataset:
        """Clip and mask a prediction, add its extents and their interval, and label it."""
        leads = np.arange(1, self.recipe.leads + 1)
        maps = {name: values for name in _MAP_ATTRS if (values := getattr(said, name)) is not None}
        if said.siconc is not None:
            maps["siconc"] = said.siconc.clip(0, 100)
        extents = self.extents(said, record, start)
        half_width = self.half_widths(start) if said.half_width is None else said.half_width
        if half_width is not None:
            extents |= {"extent_low": extents["extent"] - half_width, "extent_high": extents["extent"] + half_width}

        result = xr.Dataset(
            coords={"lead": ("lead", leads.astype(np.int32), {"long_name": "months after the start", "units": "1"})}
        )
        for name, values in maps.items():
            result[name] = (
                ("lead", "y", "x"),
                np.where(self.fitted.ocean, values, np.nan).astype(np.float32),
                _MAP_ATTRS[name],
            )
        for name, values in extents.items():
            result[name] = "lead", values.clip(min=0).astype(float), {**EXTENT_ATTRS, "long_name": _EXTENT_NAMES[name]}
        return result

    def half_widths(self, start: int) -> np.ndarray | None:
        """Give half of the extent's 90% interval by lead, from the errors on the validation years, if it has any."""
        if "half_width" not in self.fitted:
            return None
        return self.fitted.half_width.to_numpy()[self.targets(start), np.arange(self.recipe.leads)]

    def inputs(self, past: Record) -> dict[str, np.datetime64]:
        """Name the time series that the extent forecast from `past` rests on, with the last day of each."""
        return {}

    def targets(self, start: int) -> np.ndarray:
        """The calendar month of each lead, from 0 to 11."""
        return (start + np.arange(1, self.recipe.leads + 1)) % 12

    def offsets(self, start: int) -> np.ndarray:
        return self.fitted.extent_offset.to_numpy()[self.targets(start)]

    def _check_shapes(self, said: Prediction) -> None:
        """Refuse what NumPy would broadcast in silence, such as one map for six leads."""
        for name, values in vars(said).items():
            wanted = (self.recipe.leads, *(self.fitted.ocean.shape if name in _MAP_ATTRS else ()))
            if values is not None and np.shape(values) != wanted:
                fault = f"predicts {name} of shape {np.shape(values)}"
                raise InputError(self.recipe.name, fault, f"Give it the shape {wanted}, with lead first")

    def _check(self, record: Record, start: int) -> None:
        name = self.recipe.name
        if not all(np.array_equal(record.cube[axis], self.fitted[axis]) for axis in "xy"):
            fault = f"is not on the grid that {name} was fitted on"
            raise InputError("data.concentration", fault, "Use files of that grid, or train again")
        if absent := [predictor for predictor in self.predictors if predictor not in record.cube]:
            fault = f"gives no {', '.join(absent)}, which {name} was trained with"
            raise InputError("data", fault, "Add it to data.era5 or data.predictors")
        if lacking := self.lacks(record, start):
            raise self._lack(record, lacking)
        check_product(self.fitted, record, start, name)

    def _lack(self, record: Record, lacking: list[int]) -> InputError:
        """Name the input that lacks these months."""
        needs, remedy = f"which {self.recipe.name} needs", "Add those months, or set forecast.start"
        if no_map := [month for month in lacking if month not in record.observed]:
            return InputError("data.concentration", f"has no map for {months.listing(no_map)}, {needs}", remedy)
        series = [name for name in means_of(record.cube) if any(np.isnan(record.read(name, at)) for at in lacking)]
        setting = "data.predictors" if set(series) <= set(own_means_of(record.cube)) else "data.era5"
        names = ", ".join(name for name in predictor_names(record.cube) if mean_of(name) in series)
        return InputError(
            setting, f"has no complete predictors for {months.listing(lacking)} ({names}), {needs}", remedy
        )

    def save(self, folder: Path) -> None:
        """Write the recipe and `fitted` into a new folder."""
        folder.mkdir()
        (folder / RECIPE_FILE).write_text(self.recipe.model_dump_json(indent=2))
        packed = {name: {"zlib": True, "complevel": 1} for name in self.fitted if self.fitted[name].ndim > 1}
        self.fitted.to_netcdf(folder / FITTED_FILE, encoding=packed)


def fit_shared(past: Record, predictors: list[str] | None = None) -> xr.Dataset:
    """Gather what every forecaster stores: the grid, the land mask, the extent offset and what it was fitted on."""
    fitted = past.cube[["ocean", "cell_area"]].assign(extent_offset=fit_offset(past.cube))
    fitted.attrs = {
        **STAMP,
        "generated": past.cube.attrs["generated"],
        "predictors": " ".join(predictors or []),
        "extent_source": past.cube.extent.source,
        "product": product_of(past, past.observed),
    }
    return fitted.assign_coords(observed_time=months.to_times(sorted(past.observed)))
