"""The one interface of networks and baselines, and the post-processing that all of them share."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import STAMP
from ice.seaice.cube import SICONC_ATTRS
from ice.seaice.extent import EXTENT_ATTRS, fit_offset, map_extent
from ice.seaice.record import Record
from ice.seaice.settings import Recipe

RECIPE_FILE, FITTED_FILE = "settings.json", "fitted.nc"


class Forecaster(ABC):
    """Anything fitted on past months that forecasts by lead.

    `fitted` holds the grid, the masks and every fitted array, so that a saved forecaster needs only the
    recent months to work elsewhere.
    """

    def __init__(self, recipe: Recipe, fitted: xr.Dataset) -> None:
        self.recipe, self.fitted = recipe, fitted

    @abstractmethod
    def predict(self, past: Record) -> tuple[np.ndarray, np.ndarray]:
        """Raw concentration (lead, y, x) and extent (lead) after `past.last`. NaN extent means no opinion."""

    def lacks(self, record: Record, start: int) -> list[int]:
        """The months that a forecast from `start` needs and the record does not have."""
        window = range(start - self.recipe.window + 1, start + 1)
        return [month for month in window if month not in record.observed]

    def forecast(self, record: Record, start: int) -> xr.Dataset:
        """The months after `start`, by `lead`, from no data later than `start`.

        `siconc` is clipped to 0-100 and NaN on land (section 4.5). `extent` is the forecaster's own
        statement, and `map_extent` that of its map; both are on the definition of the cube's `extent`.
        """
        self._check(record, start)
        past = record.until(start)
        siconc, extent = self.predict(past)
        siconc = np.where(self.fitted.ocean, siconc.clip(0, 100), np.nan).astype(np.float32)
        leads = np.arange(1, self.recipe.leads + 1)
        measured = map_extent(siconc, past.read("pole_hole", start), self.fitted.cell_area.to_numpy())
        measured = (measured + self.fitted.extent_offset.to_numpy()[(start + leads) % 12]).clip(min=0)
        return xr.Dataset(
            {
                "siconc": (("lead", "y", "x"), siconc, SICONC_ATTRS),
                "extent": ("lead", np.where(np.isnan(extent), measured, extent.clip(min=0)), EXTENT_ATTRS),
                "map_extent": ("lead", measured, EXTENT_ATTRS),
            },
            coords={"lead": ("lead", leads, {"long_name": "months after the last observed month"})},
        )

    def _check(self, record: Record, start: int) -> None:
        if lacking := self.lacks(record, start):
            fault = f"has no map for {months.listing(lacking)}, which {self.recipe.name} needs"
            raise InputError("data.concentration", fault, "Add the files of those months")
        if not all(np.array_equal(record.cube[axis], self.fitted[axis]) for axis in "xy"):
            fault = f"is not on the grid that {self.recipe.name} was fitted on"
            raise InputError("data.concentration", fault, "Use files of that grid, or train again")

    def save(self, folder: Path) -> None:
        folder.mkdir()
        (folder / RECIPE_FILE).write_text(self.recipe.model_dump_json(indent=2))
        packed = {name: {"zlib": True, "complevel": 1} for name in self.fitted if self.fitted[name].ndim > 1}
        self.fitted.to_netcdf(folder / FITTED_FILE, encoding=packed)


def fit_shared(past: Record) -> xr.Dataset:
    """What every forecaster stores: the grid, the land mask and the extent offset."""
    fitted = past.cube[["ocean", "cell_area"]].assign(extent_offset=fit_offset(past.cube))
    fitted.attrs = {**STAMP, "generated": past.cube.attrs["generated"]}
    return fitted
