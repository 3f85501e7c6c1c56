"""Project runs through the networks, reading each summer once and on its model's own grid.

Taking anomalies, interpolating and scaling are linear, and so is the first layer. So the first layer is
moved onto the model's grid and applied to the raw maps, and the baseline is subtracted from its few sums
afterwards. No run then waits for another, and no map is ever interpolated.
"""

import functools
import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.space import Space
from ice.core.runs import HISTORICAL, Run
from ice.core.store import signatures
from ice.melt.archive.baseline import baseline_mean
from ice.melt.archive.datasets import Dataset, Maps
from ice.melt.emulator import HIDDEN_UNITS, WEIGHTS_FILE, Emulator
from ice.melt.emulator.network import UNITS
from ice.sources.run_table import run_coords

SUMMERS_AT_ONCE = 16


def first_layer_sums(dataset: Dataset, model: Path, space: Space) -> np.ndarray:
    """One row for each summer: its year, its Greenland mean, then every hidden unit's sum."""
    maps = Maps(dataset)
    folded = _folded(signatures([model / WEIGHTS_FILE])[0], space, maps.space)
    summers, rows = maps.summers(dataset.years), []
    while some := list(itertools.islice(summers, SUMMERS_AT_ONCE)):
        years, values = zip(*some, strict=True)
        rows.append(np.column_stack([years, np.array(values, float) @ folded]))
    if not rows:
        raise InputError(maps.where, "has masked or missing cells in every summer", "Use a complete field")
    return np.concatenate(rows)


@functools.lru_cache(maxsize=2)  # a model's runs follow one another
def _folded(signature: tuple[str, int, int], trained_on: Space, space: Space) -> np.ndarray:
    """The first layer in that file of weights, moved onto another grid."""
    hidden = safetensors.numpy.load_file(signature[0])["hidden_weight"]
    return space.onto(trained_on).T @ np.column_stack([trained_on.greenland_weights(), hidden.reshape(len(hidden), -1)])


def project_model(
    sums: Mapping[Run, np.ndarray], emulator: Emulator, baseline: tuple[int, int]
) -> dict[Run, dict[str, np.ndarray]]:
    """From the sums of one model's runs to their melt. The runs must cover the baseline."""
    historical = [run for run in sums if run.experiment == HISTORICAL]

    def from_baseline(values: Mapping[Run, np.ndarray]) -> tuple[dict[Run, np.ndarray], np.ndarray]:
        pairs = (
            pair for run in historical for pair in zip(sums[run][:, 0].astype(int).tolist(), values[run], strict=True)
        )
        mean = baseline_mean(pairs, baseline)
        assert mean is not None
        return {run: own - mean for run, own in values.items()}, mean

    networks = emulator.networks
    anomalies, _ = from_baseline({run: rows[:, 1:] for run, rows in sums.items()})
    hidden = {run: rows[:, 1:].reshape(len(rows), -1, UNITS) for run, rows in anomalies.items()}
    changes, parts = from_baseline({run: networks.contributions(values) for run, values in hidden.items()})
    level = parts.sum() + networks.offset

    def outside(values: np.ndarray, seen: xr.DataArray) -> np.ndarray:
        low, high = float(seen.min()), float(seen.max())
        rounding = 1e-4 * (high - low)
        return (values < low - rounding) | (values > high + rounding)

    return {
        run: {
            "year": sums[run][:, 0].astype(int),
            "contribution": change,
            "level": level,
            "outside": outside(anomalies[run][:, 0], emulator.fitted.greenland)
            | outside(level + change.sum(axis=1), emulator.fitted.prediction),
        }
        for run, change in changes.items()
    }


def gather(
    datasets: list[Dataset], results: Iterable[tuple[Run, str, dict[str, np.ndarray]]], quantity: str
) -> xr.Dataset:
    """Put the results for `datasets` on common axes, with NaN where a run lacks a predictor or a year."""
    runs = {run: place for place, run in enumerate(sorted({dataset.run for dataset in datasets}))}
    predictors = sorted({dataset.predictor for dataset in datasets})
    years = np.arange(min(dataset.years[0] for dataset in datasets), max(dataset.years[-1] for dataset in datasets) + 1)
    shape = len(runs), len(predictors), len(years)
    contribution, level = np.full((*shape, UNITS), np.nan, np.float32), np.full(shape[:2], np.nan)
    outside = np.zeros(shape, np.int8)
    for run, predictor, result in results:
        where = runs[run], predictors.index(predictor), result["year"] - years[0]
        contribution[where], outside[where], level[where[:2]] = (
            result["contribution"],
            result["outside"],
            result["level"],
        )

    dims, rate = ("run", "predictor", "year"), {"units": "Gt yr-1"}
    flag = {"flag_values": np.array([0, 1], np.int8), "flag_meanings": "within_training_range outside_training_range"}
    return xr.Dataset(
        {
            "change": (
                dims,
                contribution.sum(axis=-1),
                {"long_name": f"change in {quantity} from the baseline", **rate},
            ),
            "contribution": (
                (*dims, "unit"),
                contribution,
                {"long_name": "each hidden unit's part of change", **rate},
            ),
            "level": (dims[:2], level, {"long_name": f"{quantity} in the model's baseline", **rate}),
            "outside": (dims, outside, {"long_name": "whether the network extrapolates", **flag}),
        },
        {
            **run_coords(list(runs)),
            "predictor": ("predictor", predictors, {"long_name": "the climate variable that the networks take"}),
            "year": ("year", years.astype(np.int32), {"long_name": "year", "units": "1"}),
            "unit": HIDDEN_UNITS,
        },
        {"quantity": quantity},
    )
