"""The layout of `projections.nc`: every run on common axes, with its predictors combined."""

from collections.abc import Iterable, Mapping

import numpy as np
import xarray as xr

from ice.core.runs import Run
from ice.melt import sea_level
from ice.melt.archive.datasets import Dataset
from ice.melt.archive.projection import Projection
from ice.melt.emulator import unit_axis
from ice.melt.emulator.combination import Combination
from ice.melt.emulator.network import UNITS
from ice.melt.quantities import Quantity, Target
from ice.sources.run_table import run_coords

_RATE = {"units": "Gt yr-1"}
_ABOUT: dict[str, dict] = {
    "change": {"long_name": "change in {} from the baseline, by each predictor", **_RATE},
    "contribution": {"long_name": "each hidden unit's part of change", **_RATE},
    "level": {"long_name": "{} in the model's baseline", **_RATE},
    "outside": {
        "long_name": "whether the network extrapolates",
        "flag_values": np.array([0, 1], np.int8),
        "flag_meanings": "within_training_range outside_training_range",
    },
    "weight": {"long_name": "each predictor's share of combined", "units": "1"},
    "combined": {"long_name": "change in {} from the baseline", **_RATE},
    "persistent_error": {"long_name": "standard deviation of the emulator's error that lasts through a run", **_RATE},
    "yearly_error": {"long_name": "standard deviation of the emulator's error that is new each year", **_RATE},
    "sea_level": {"long_name": f"contribution to sea level since the start of {sea_level.FIRST_YEAR}", "units": "mm"},
}


def gather(
    datasets: list[Dataset], results: Iterable[tuple[Run, str, Projection]], combination: Combination
) -> xr.Dataset:
    """Put one target's results for `datasets` on common axes, with NaN where a run lacks a predictor or a year."""
    runs = {run: place for place, run in enumerate(sorted({dataset.run for dataset in datasets}))}
    predictors = sorted({dataset.predictor for dataset in datasets})
    years = np.arange(min(dataset.years[0] for dataset in datasets), max(dataset.years[-1] for dataset in datasets) + 1)
    units = UNITS + any(emulator.curves for emulator in combination.emulators.values())
    shape = len(runs), len(predictors), len(years)
    contribution = np.full((*shape, units), np.nan, np.float32)
    level = np.full(shape[:2], np.nan)
    outside = np.zeros(shape, np.int8)
    persistent, yearly = np.zeros((2, *shape), np.float32)
    for run, predictor, result in results:
        where = runs[run], predictors.index(predictor), result.years - years[0]
        contribution[where] = np.pad(result.contribution, [(0, 0), (0, units - result.contribution.shape[1])])
        level[where[:2]] = result.level
        outside[where] = result.outside
        persistent[where] = result.persistent_error
        yearly[where] = result.yearly_error

    change = contribution.sum(axis=-1)
    weight, error_share = _weights(np.isfinite(change), predictors, combination)

    def combine(values: np.ndarray) -> np.ndarray:
        return np.where(weight.any(axis=1), np.nansum(weight * values, axis=1), np.nan)

    dims = ("run", "predictor", "year")
    projections = xr.Dataset(
        {
            "change": (dims, change),
            "contribution": ((*dims, "unit"), contribution),
            "level": (dims[:2], level),
            "outside": (dims, outside),
            "weight": (dims, weight),
            "combined": (dims[::2], combine(change)),
            "persistent_error": (dims[::2], error_share * combine(persistent)),
            "yearly_error": (dims[::2], error_share * combine(yearly)),
        },
        {
            **run_coords(list(runs)),
            "predictor": ("predictor", predictors, {"long_name": "the climate variable that the networks take"}),
            "year": ("year", years.astype(np.int32), {"long_name": "year", "units": "1"}),
            "unit": unit_axis(units),
        },
    )
    quantity = Quantity.named(combination.best.predicts.quantity)
    if (lost := sea_level.mass_lost(quantity, projections.combined, combined_level(projections))) is not None:
        projections["sea_level"] = sea_level.in_millimetres(lost).where(lost.notnull()).astype(np.float32)
    return projections


def combined_level(projections: xr.Dataset) -> xr.DataArray:
    """Return the baseline's level over (run, year), from the same predictors as `combined`."""
    return (projections.weight * projections.level).sum("predictor").where(projections.combined.notnull())


def _weights(present: np.ndarray, predictors: list[str], combination: Combination) -> tuple[np.ndarray, np.ndarray]:
    """Weigh the predictors that each run has in each year, and find the share of their errors that is left."""
    bits = 2 ** np.arange(len(predictors))
    sets = (present * bits[:, None]).sum(axis=1)  # (run, year)
    weight = np.zeros((*sets.shape, len(predictors)), np.float32)
    error_share = np.ones(sets.shape, np.float32)
    for code in np.unique(sets):
        if weights := combination.weights(name for name, bit in zip(predictors, bits, strict=True) if code & bit):
            weight[sets == code] = [weights.get(name, 0.0) for name in predictors]
            error_share[sets == code] = combination.error_share(weights)
    return weight.transpose(0, 2, 1), error_share


def stacked(by_target: Mapping[Target, xr.Dataset]) -> xr.Dataset:
    """Join the targets' data sets. They gain `quantity` or `region` as a dimension only if there are several."""

    def along(dimension: str, parts: Mapping[str, xr.Dataset]) -> xr.Dataset:
        if len(parts) == 1:
            return next(iter(parts.values()))
        joined = xr.concat(
            list(parts.values()), dimension, data_vars="all", coords="minimal", compat="override", join="exact"
        )
        return joined.assign_coords({dimension: (dimension, list(parts), {"long_name": dimension})})

    regions: dict[str, dict[str, xr.Dataset]] = {}
    for target, own in by_target.items():
        regions.setdefault(target.quantity, {})[target.region] = own
    return along("quantity", {quantity: along("region", own) for quantity, own in regions.items()})


def described(projections: xr.Dataset, quantities: str) -> xr.Dataset:
    """Give each variable its name and units."""
    for name in _ABOUT.keys() & projections.data_vars.keys():
        projections[name].attrs = _ABOUT[name] | {"long_name": _ABOUT[name]["long_name"].format(quantities)}
    return projections.assign_attrs(quantity=quantities)


def of_target(projections: xr.Dataset, target: Target) -> xr.Dataset:
    """Undo `stacked` for one target."""
    return projections.sel(
        {name: value for name, value in target._asdict().items() if name in projections.dims}, drop=True
    )
