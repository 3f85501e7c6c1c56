"""Open a saved forecaster of any kind."""

from pathlib import Path

import xarray as xr
from safetensors import SafetensorError

from ice.core.errors import InputError, reading
from ice.core.store import check_format
from ice.seaice.baselines import Baseline
from ice.seaice.forecaster import FITTED_FILE, RECIPE_FILE, Forecaster
from ice.seaice.settings import Recipe


def load_forecaster(folder: Path) -> Forecaster:
    """Read `models/NAME/`. It holds no pickle, so one from someone else is safe to open."""
    remedy = "Copy the whole folder again, or delete it and run `ice seaice train`"
    with reading(folder, "a saved model", remedy):
        fitted = xr.load_dataset(folder / FITTED_FILE, engine="netcdf4")
        check_format(fitted.attrs, folder)
        recipe = Recipe.model_validate_json((folder / RECIPE_FILE).read_text())
        if not recipe.is_network:
            return Baseline(recipe, fitted)

        from ice.seaice.learned import Learned  # PyTorch takes seconds to import

        try:
            return Learned.load(recipe, fitted, folder)
        except SafetensorError as error:
            raise InputError(folder, f"has damaged weights ({error})", remedy) from error
