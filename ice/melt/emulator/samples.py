"""The training set: each summer's map and melt, as anomalies from its own model's baseline."""

import logging
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.regrid import CoverageError
from ice.core.grids.space import Space
from ice.core.runs import HISTORICAL, Run
from ice.melt.archive.baseline import baseline_mean, years_of
from ice.melt.archive.datasets import Dataset, Maps
from ice.sources.run_table import runs_of

log = logging.getLogger(__name__)

FEWEST_SAMPLES = 20


@dataclass(frozen=True)
class Samples:
    anomalies: np.ndarray  # (sample, cell)
    rows: pd.DataFrame  # model, experiment, member, year, target
    space: Space
    climatology: np.ndarray  # (cell,): the mean of the models' baselines
    generated: bool = False


def training_datasets(target: xr.DataArray, found: list[Dataset], predictor: str, where: object) -> list[Dataset]:
    """Of one predictor's data sets, those of the target's runs, and the other historical members."""
    wanted = {run.key for run in runs_of(target)}
    paired = [dataset for dataset in found if dataset.run.key in wanted]
    if faulty := [dataset for dataset in paired if dataset.reason]:
        # A broken historical run takes its model's baseline with it, so it is the one to name.
        first = min(faulty, key=lambda dataset: dataset.run.experiment != HISTORICAL)
        fault = f"the {predictor} of {first.run} cannot be used: {first.reason}"
        raise InputError(where, fault, "Mend the fields or the baseline, or delete that run's rows")
    if not paired:
        raise InputError(
            where,
            f"none of its runs has {predictor} in training.fields",
            "Add it, or remove it from predictors",
        )
    models = {dataset.run.model for dataset in paired}
    others = [one for one in found if one.run.model in models and one.run.key not in wanted]
    members = [one for one in others if one.run.experiment == HISTORICAL]
    for dataset in (one for one in members if one.reason):
        log.warning("%s is left out of its model's training baseline: %s", dataset.run, dataset.reason)
    return paired + [dataset for dataset in members if not dataset.reason]


def collect(target: xr.DataArray, datasets: list[Dataset], baseline: tuple[int, int], where: object) -> Samples:
    """Pair maps with the target, on the grid of the first data set. Years with no map are dropped."""
    space = Maps(datasets[0]).space
    series = {run.key: values.to_series().dropna() for run, values in zip(runs_of(target), target, strict=True)}
    by_model = defaultdict(list)
    for dataset in datasets:
        by_model[dataset.run.model].append(dataset)

    anomalies = np.empty((int(target.count()), int(np.prod(space.shape))), np.float32)
    rows: list[tuple] = []
    climatologies = []
    for own in by_model.values():
        historical = (one for one in own if one.run.experiment == HISTORICAL)
        summers = (summer for one in historical for summer in _summers(one, years_of(baseline), space))
        climatology = baseline_mean(summers, baseline)
        if climatology is None:
            raise InputError(own[0].files[0], "has missing values in the baseline years", "Choose another baseline")
        climatologies.append(climatology)
        for dataset in (one for one in own if one.run.key in series):
            values = series[dataset.run.key]
            for year, summer in _summers(dataset, values.index, space):
                anomalies[len(rows)] = summer - climatology
                rows.append((*dataset.run, year, values[year]))

    predictor = datasets[0].predictor
    log.info(
        "%s: %d summers; %d target years have no fields and are dropped",
        predictor,
        len(rows),
        len(anomalies) - len(rows),
    )
    table = pd.DataFrame(rows, columns=[*Run._fields, "year", "target"])
    if len(table) < FEWEST_SAMPLES:
        raise InputError(where, f"has {len(table)} years with {predictor} fields", f"Give at least {FEWEST_SAMPLES}")
    if table.target.nunique() == 1 or not np.ptp(anomalies[: len(rows)], axis=0).any():
        raise InputError(where, f"its values or the {predictor} fields never change", "Check both")
    if len(by_model) > 1:
        levels = {model: _target_level(series, model, baseline, where) for model in by_model}
        table["target"] += np.mean(list(levels.values())) - table.model.map(levels)
    return Samples(
        anomalies[: len(rows)],
        table,
        space,
        np.mean(climatologies, axis=0),
        any(one.generated for one in datasets),
    )


def _summers(dataset: Dataset, wanted: "range | pd.Index", space: Space) -> list[tuple[int, np.ndarray]]:
    maps = Maps(dataset)
    try:
        regrid = maps.space.onto(space)
    except CoverageError as error:
        raise InputError(
            maps.where, f"does not span the training grid: {error}", "Train on one kind of field"
        ) from None
    return [
        (year, regrid @ values) for year, values in maps.summers([year for year in dataset.years if year in wanted])
    ]


def _target_level(
    series: dict[tuple[str, str, str], pd.Series], model: str, baseline: tuple[int, int], where: object
) -> float:
    pairs = [
        pair for key, values in series.items() if key[:2] == (model.casefold(), HISTORICAL) for pair in values.items()
    ]
    level = baseline_mean(pairs, baseline)
    if level is None:
        fault = f"{model} has no historical value in the baseline years {baseline[0]}-{baseline[1]}"
        raise InputError(where, fault, "Add them, as each model is measured from its own baseline")
    return float(level)
