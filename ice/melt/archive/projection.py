"""Project runs through the networks, reading each summer once and on its model's own grid.

Taking anomalies, interpolating and scaling are linear, and so is the first layer. So the first layer is
moved onto the model's grid and applied to the raw maps, and the baseline is subtracted from its few sums
afterwards. No run then waits for another, and no map is ever interpolated.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ice.core.errors import InputError
from ice.core.grids.space import Regions, Space
from ice.core.runs import HISTORICAL, Run
from ice.melt.archive.baseline import baseline_mean
from ice.melt.archive.datasets import Dataset, Maps
from ice.melt.emulator import Emulator

SUMMERS_AT_ONCE = 16


@dataclass(frozen=True)
class FirstLayers:
    """The saved emulators of one predictor, one for each target. It is small enough to send with every task."""

    folders: tuple[Path, ...]
    fingerprint: str  # of their weights


def first_layer_sums(dataset: Dataset, layers: FirstLayers) -> np.ndarray:
    """Return one row for each summer: its year, the sums of each emulator's `first_layer`, and the map's mean."""
    maps = Maps(dataset)
    folded = _folded(layers, maps.space)
    summers, rows = maps.summers(dataset.years), []
    while some := list(itertools.islice(summers, SUMMERS_AT_ONCE)):
        years, values = zip(*some, strict=True)
        rows.append(np.column_stack([years, np.array(values, float) @ folded]))
    if not rows:
        raise InputError(maps.where, "has masked or missing cells in every summer", "Use a complete field")
    return np.concatenate(rows)


@functools.lru_cache(maxsize=2)  # a model's runs follow one another
def _folded(layers: FirstLayers, space: Space) -> np.ndarray:
    """Move the first layers onto a model's own grid or regions."""
    trained_on, weights = _loaded(layers, on_grid=not isinstance(space, Regions))
    return np.column_stack([space.onto(trained_on).T @ weights, space.area_weights()])


@functools.lru_cache(maxsize=2)
def _loaded(layers: FirstLayers, on_grid: bool) -> tuple[Space, np.ndarray]:
    emulators = [Emulator.load(folder) for folder in layers.folders]
    return emulators[0].space, np.hstack([emulator.first_layer(on_grid) for emulator in emulators])


def sums_of(rows: np.ndarray, emulators: Sequence[Emulator], place: int) -> np.ndarray:
    """Cut the year and one emulator's sums out of what `first_layer_sums` returned."""
    edges = np.cumsum([1, *(emulator.sum_count for emulator in emulators)])
    return rows[:, [0, *range(edges[place], edges[place + 1])]]


@dataclass(frozen=True)
class Projection:
    """One run through one emulator. The values are in Gt/yr."""

    years: np.ndarray
    contribution: np.ndarray  # (year, unit): the parts of the change from the baseline
    level: float  # in the baseline
    outside: np.ndarray  # whether a year lies beyond the training data
    persistent_error: np.ndarray
    yearly_error: np.ndarray


def project_model(
    sums: Mapping[Run, np.ndarray], emulator: Emulator, baseline: tuple[int, int]
) -> dict[Run, Projection]:
    """Project the runs of one model and physics variant, from their years and sums.

    The inputs are anomalies from the emulator's baseline, and the change is from `baseline`. The runs must cover both.
    """
    years = {run: rows[:, 0].astype(int) for run, rows in sums.items()}

    def mean_over(period: tuple[int, int], values: Mapping[Run, np.ndarray]) -> np.ndarray:
        historical = (run for run in sums if run.experiment == HISTORICAL)
        pairs = (pair for run in historical for pair in zip(years[run].tolist(), values[run], strict=True))
        mean = baseline_mean(pairs, period)
        assert mean is not None
        return mean

    climate = mean_over(emulator.baseline, sums)[1:]
    warmth = climate[0] - emulator.greenland_climatology
    anomalies = {run: rows[:, 1:] - climate for run, rows in sums.items()}
    parts = {run: emulator.contributions(own, warmth) for run, own in anomalies.items()}
    baseline_parts = mean_over(baseline, parts)

    skill, projections = emulator.skill, {}
    for run, own in anomalies.items():
        prediction = parts[run].sum(axis=1) + emulator.offset
        from_baseline = emulator.baseline_error(own, warmth).round(2)
        distance = skill.distance(prediction, own[:, 0])
        signal = prediction - emulator.neutral
        projections[run] = Projection(
            years[run],
            parts[run] - baseline_parts,
            float(baseline_parts.sum() + emulator.offset),
            (distance > 0) | (from_baseline > 0),
            np.hypot(skill.error.persistent_part(signal, distance), from_baseline),
            skill.error.yearly_part(signal),
        )
    return projections
