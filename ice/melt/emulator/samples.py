"""The training set: each summer's map and melt, as anomalies from its own model's baseline."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.regrid import CoverageError
from ice.core.grids.space import Space
from ice.core.runs import HISTORICAL, Run
from ice.melt.archive.baseline import baseline_mean, fewest_years, no_baseline, years_of
from ice.melt.archive.datasets import Dataset, Maps
from ice.sources.run_table import runs_of

log = logging.getLogger(__name__)

FEWEST_SAMPLES = 20


@dataclass(frozen=True)
class Samples:
    anomalies: np.ndarray  # (sample, cell)
    rows: pd.DataFrame  # model, experiment, member, year and, once it is paired with one, target
    space: Space
    climatology: np.ndarray  # (cell,): the mean of the models' baselines
    generated: bool = False
    greenland_baseline: np.ndarray | float = 0.0  # (sample,): Greenland's mean in its model's baseline less climatology
    is_temperature: bool = False


def training_datasets(
    runs: list[Run], found: list[Dataset], predictor: str, baseline: tuple[int, int], where: object
) -> list[Dataset]:
    """Of one predictor's data sets, pick those of the target's runs, and the other historical members.

    A model whose fields have too few of the baseline years is left out.
    """
    wanted = {run.key for run in runs}
    paired = [dataset for dataset in found if dataset.run.key in wanted]
    if not paired:
        fault = f"none of its runs has {predictor} in training.fields"
        raise InputError(where, fault, "Add it, or remove it from predictors")
    configurations = sorted({dataset.run.configuration for dataset in paired})
    historical = [one for one in found if one.run.experiment == HISTORICAL and one.run.configuration in configurations]
    short = [
        configuration
        for configuration in configurations
        if _is_too_short([one for one in historical if one.run.configuration == configuration], baseline)
    ]
    if short == configurations:
        fault = f"the {predictor} of {paired[0].run} cannot be used: {no_baseline(baseline)}"
        raise InputError(where, fault, f"Add at least {fewest_years(baseline)} of them, or choose another baseline")
    for model, _ in short:
        log.warning("%s is left out of training for %s: %s", model, predictor, no_baseline(baseline))
    paired = [one for one in paired if one.run.configuration not in short]
    members = [one for one in historical if one.run.configuration not in short and one.run.key not in wanted]
    if faulty := [dataset for dataset in paired if dataset.reason]:
        # A broken historical run takes its model's baseline with it, so it is the one to name.
        own = [one for one in historical if one.reason and one.run.configuration == faulty[0].run.configuration]
        first = next((one for one in (*own, *faulty) if not one.shape), faulty[0])
        fault = f"the {predictor} of {first.run} cannot be used: {first.reason}"
        raise InputError(where, fault, "Mend the fields or the baseline, or delete that run's rows")
    for dataset in (one for one in members if one.reason):
        log.warning("%s is left out of its model's training baseline: %s", dataset.run, dataset.reason)
    return paired + [dataset for dataset in members if not dataset.reason]


def _is_too_short(historical: list[Dataset], baseline: tuple[int, int]) -> bool:
    """Say whether a model's historical runs could all be read, and yet have too few of the baseline years."""
    years = {year for dataset in historical for year in dataset.years if year in years_of(baseline)}
    return all(dataset.shape for dataset in historical) and len(years) < fewest_years(baseline)


def collect(targets: list[xr.DataArray], datasets: list[Dataset], baseline: tuple[int, int]) -> Samples:
    """Read the map of each run and year that any target has, on the grid of the first data set."""
    space = Maps(datasets[0]).space
    wanted = defaultdict(set)
    for target in targets:
        for run, values in _series(target).items():
            wanted[run.key].update(values.index)
    by_configuration = defaultdict(list)
    for dataset in datasets:
        by_configuration[dataset.run.configuration].append(dataset)

    anomalies = np.empty((sum(map(len, wanted.values())), int(np.prod(space.shape))), np.float32)
    rows: list[tuple] = []
    climatologies = []
    greenland: list[float] = []
    for own in by_configuration.values():
        historical = (one for one in own if one.run.experiment == HISTORICAL)
        summers = (summer for one in historical for summer in _summers(one, years_of(baseline), space))
        climatology = baseline_mean(summers, baseline)
        if climatology is None:
            raise InputError(own[0].files[0], "has missing values in the baseline years", "Choose another baseline")
        climatologies.append(climatology)
        for dataset in (one for one in own if one.run.key in wanted):
            for year, summer in _summers(dataset, wanted[dataset.run.key], space):
                anomalies[len(rows)] = summer - climatology
                rows.append((*dataset.run, year))
        greenland += [climatology @ space.greenland_weights()] * (len(rows) - len(greenland))

    dropped = len(anomalies) - len(rows)
    log.info(
        "%s: %d summers; %d target years have no fields and are dropped", datasets[0].predictor, len(rows), dropped
    )
    climatology = np.mean(climatologies, axis=0)
    return Samples(
        anomalies[: len(rows)],
        pd.DataFrame(rows, columns=[*Run._fields, "year"]),
        space,
        climatology,
        any(one.generated for one in datasets),
        np.array(greenland) - climatology @ space.greenland_weights(),
        datasets[0].predictor == "tas",
    )


def with_target(maps: Samples, target: xr.DataArray, baseline: tuple[int, int] | None, where: object) -> Samples:
    """Pair the maps with one target, and drop those for which it has no value.

    Given a `baseline`, several models are each measured from their own, and their mean level is added back.
    """
    runs = [Run(*names) for names in maps.rows[list(Run._fields)].to_numpy()]
    keys = {run.key for run in runs}
    series = {run: values for run, values in _series(target).items() if run.key in keys}
    if baseline and len({run.configuration for run in series}) > 1:
        series = _at_one_level(series, baseline, where)
    known = {(run.key, year): value for run, values in series.items() for year, value in values.items()}
    values = np.array([known.get((run.key, year), np.nan) for run, year in zip(runs, maps.rows.year, strict=True)])
    kept = slice(None) if np.isfinite(values).all() else np.isfinite(values)  # a slice copies no map

    rows = maps.rows.assign(target=values)[kept].reset_index(drop=True)
    anomalies = maps.anomalies[kept]
    if len(rows) < FEWEST_SAMPLES:
        raise InputError(
            where, f"has {len(rows)} years of {target.name} with fields", f"Give at least {FEWEST_SAMPLES}"
        )
    if rows.target.nunique() == 1 or not np.ptp(anomalies, axis=0).any():
        raise InputError(where, f"its values of {target.name} or the fields never change", "Check both")
    greenland = np.broadcast_to(maps.greenland_baseline, values.shape)[kept]
    return replace(maps, anomalies=anomalies, rows=rows, greenland_baseline=greenland)


def _series(target: xr.DataArray) -> dict[Run, pd.Series]:
    return {run: values.to_series().dropna() for run, values in zip(runs_of(target), target, strict=True)}


def _summers(dataset: Dataset, wanted: Container[int], space: Space) -> Iterator[tuple[int, np.ndarray]]:
    maps = Maps(dataset)
    try:
        regrid = maps.space.onto(space)
    except CoverageError as error:
        raise InputError(
            maps.where, f"does not span the training grid: {error}", "Train on one kind of field"
        ) from None
    for year, values in maps.summers([year for year in dataset.years if year in wanted]):
        yield year, regrid @ values


def _at_one_level(series: dict[Run, pd.Series], baseline: tuple[int, int], where: object) -> dict[Run, pd.Series]:
    """Shift each model's values so that all have the same baseline. A model with too few of its years is left out."""
    levels = {}
    for configuration in sorted({run.configuration for run in series}):
        own = [run for run in series if run.configuration == configuration and run.experiment == HISTORICAL]
        level = baseline_mean((pair for run in own for pair in series[run].items()), baseline)
        if level is None:
            log.warning("%s is left out of training: its target has too few baseline years", configuration[0])
        else:
            levels[configuration] = float(level)
    if not levels:
        fault = (
            f"no model has {fewest_years(baseline)} historical values in the baseline years {baseline[0]}-{baseline[1]}"
        )
        remedy = "Add them, or choose another baseline; set training.anomalies to false to use the values as they are"
        raise InputError(where, fault, remedy)
    common = np.mean(list(levels.values()))
    return {run: own + common - levels[run.configuration] for run, own in series.items() if run.configuration in levels}
