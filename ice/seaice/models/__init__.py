"""The class behind each forecaster's name, and opening a saved forecaster of any kind."""

from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr
from safetensors import SafetensorError

from ice.core.errors import reading
from ice.core.store import check_format
from ice.seaice.models.baselines import RULES, Baseline
from ice.seaice.models.forecaster import FITTED_FILE, RECIPE_FILE, Forecaster
from ice.seaice.settings import Recipe

if TYPE_CHECKING:
    from ice.seaice.models.autoregression import Sarima, Var
    from ice.seaice.models.learned import Learned

_REMEDY = "Copy the whole folder again, or delete it and run `ice seaice train`"


def network_class(name: str) -> type["Learned"]:
    from ice.seaice.models.paper import PaperForecaster  # PyTorch takes seconds to import
    from ice.seaice.models.unet import UNetForecaster

    return UNetForecaster if name == "unet" else PaperForecaster


def statistical_class(name: str) -> "type[Baseline | Sarima | Var]":
    if name in RULES:
        return Baseline
    from ice.seaice.models.autoregression import Sarima, Var  # statsmodels takes a second

    return Sarima if name == "sarima" else Var


def read_fitted(folder: Path) -> tuple[Recipe, xr.Dataset]:
    with reading(folder, "a saved model", _REMEDY):
        fitted = xr.load_dataset(folder / FITTED_FILE, engine="netcdf4")
        check_format(fitted.attrs, folder)
        return Recipe.model_validate_json((folder / RECIPE_FILE).read_text()), fitted


def load_forecaster(folder: str | Path) -> Forecaster:
    """Read `models/NAME/`. It holds no pickle, so one from someone else is safe to open."""
    recipe, fitted = read_fitted(Path(folder))
    if not recipe.is_network:
        return statistical_class(recipe.name)(recipe, fitted)
    with reading(folder, "a saved model", _REMEDY, also=(SafetensorError,)):
        return network_class(recipe.name).load(recipe, fitted, Path(folder))
