"""The forecasters, and opening a saved one of any kind."""

from pathlib import Path

import xarray as xr
from safetensors import SafetensorError

from ice.core.errors import InputError, reading
from ice.core.store import check_format
from ice.seaice import kinds
from ice.seaice.models.forecaster import FITTED_FILE, RECIPE_FILE, Forecaster
from ice.seaice.models.stated_extent import EXTENT_FOLDER, WithStatedExtent
from ice.seaice.recipe import Recipe

_REMEDY = "Copy the whole folder again, or delete it and run `ice seaice train`"


def load_forecaster(folder: str | Path, kind: str | None = None) -> Forecaster:
    """Open a saved model: a folder such as `models/NAME/`, which holds one fit or a folder for each seed.

    A model of your own class needs that `kind`, as `FILE.py:Class`. The folder holds no pickle and nothing that it
    names is imported, so one from someone else is safe to open.
    """
    extent = Path(folder, EXTENT_FOLDER)
    return load_members(member_folders(Path(folder)), kind, extent if extent.exists() else None)


def member_folders(folder: Path) -> list[Path]:
    members = sorted(folder.glob("seed*"), key=lambda path: (len(path.name), path.name))
    return members if members and not (folder / RECIPE_FILE).exists() else [folder]


def load_members(folders: list[Path], kind: str | None = None, extent: Path | None = None) -> Forecaster:
    """Open fits that differ only in their seed as one forecaster. It states the extent of the fit `extent`, if any."""
    from ice.seaice.models.ensemble import Ensemble  # it imports the validation, which imports this package

    first, *others = members = [_load(folder, kind) for folder in folders]
    for folder, member in zip(folders[1:], others, strict=True):
        if _without_seed(member.recipe) != _without_seed(first.recipe):
            raise InputError(folder, f"differs from {folders[0].name} in more than its seed", "Remove one of them")
    forecaster = Ensemble(members) if others else first
    if extent is None:
        return forecaster
    stating = _load(extent, kinds.EXTENT_FROM.get(first.recipe.kind, first.recipe.kind))
    if (stating.recipe.cutoff, stating.recipe.leads) != (first.recipe.cutoff, first.recipe.leads):
        raise InputError(extent, f"was not fitted together with {first.recipe.name}", _REMEDY)
    return WithStatedExtent(forecaster, stating)


def read_fitted(folder: Path) -> tuple[Recipe, xr.Dataset]:
    """Read one fit's recipe and fitted arrays, without its class."""
    with reading(folder, "a saved model", _REMEDY):
        fitted = xr.load_dataset(folder / FITTED_FILE, engine="netcdf4")
        check_format(fitted.attrs, folder)
        recipe = Recipe.model_validate_json((folder / RECIPE_FILE).read_text())
        if lacking := {"ocean", "cell_area", "extent_offset", "observed_time"} - set(fitted.variables):
            raise ValueError(f"{FITTED_FILE} has no {min(lacking)}")
        return recipe, fitted


def _load(folder: Path, kind: str | None) -> Forecaster:
    recipe, fitted = read_fitted(folder)
    if kind is None and recipe.kind not in kinds.BUILT_IN:
        remedy = "If you trust that code, name it: load_forecaster(folder, kind='FILE.py:Class')"
        raise InputError(folder, f"is a model of the class {recipe.kind}", remedy)
    kind = kind or recipe.kind
    if kind.rpartition(":")[2] != recipe.kind.rpartition(":")[2]:
        raise InputError(folder, f"holds a model of {recipe.kind}, not of {kinds.portable(kind)}", _REMEDY)
    if recipe.code != kinds.code_digest(kind):
        remedy = "Use the code that it was fitted with, or run `ice seaice train`"
        raise InputError(folder, f"was fitted with another version of {kinds.portable(kind)}", remedy)
    with reading(folder, "a saved model", _REMEDY, also=(SafetensorError, KeyError, AttributeError)):
        return kinds.forecaster_class(kind).load(recipe, fitted, folder)


def _without_seed(recipe: Recipe) -> dict[str, object]:
    return recipe.model_copy(update={"training": recipe.training.model_copy(update={"seed": 0})}).identity
