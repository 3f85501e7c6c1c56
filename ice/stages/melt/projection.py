"""Fan the networks out over the ensemble: one task and one stored result for each run and predictor."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.core.store import fingerprint, signatures
from ice.melt.archive import inventory
from ice.melt.archive.datasets import Dataset
from ice.melt.archive.projection import first_layer_sums, project_model
from ice.melt.emulator import Emulator
from ice.melt.settings import MeltSettings
from ice.melt.warming import global_means
from ice.sources.run_table import read_run_table, runs_of
from ice.stages.melt.fields import Fields
from ice.stages.workspace.parts import Parts, Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pass:
    """One finished pass over data sets. Each stored result has a row for each year, with the year first."""

    datasets: list[Dataset]
    parts: Parts[np.ndarray]
    made_from: str

    @classmethod
    def over(
        cls,
        datasets: list[Dataset],
        fields: Fields,
        kind: str,
        compute: Callable[[Dataset], np.ndarray],
        recipe: object,
    ) -> "Pass":
        parts = Parts(fields.store, kind, np.ndarray)
        tasks = {
            str(one.run): Task(
                fingerprint(recipe, one.parts, one.years, signatures(one.files)),
                functools.partial(compute, one),
            )
            for one in datasets
            if not one.reason
        }
        failures = parts.complete(tasks, fields.fan_out)

        def as_read(dataset: Dataset) -> Dataset:
            if dataset.reason or str(dataset.run) in failures:
                return dataset.excluded(failures.get(str(dataset.run), ""))
            years = parts.load(str(dataset.run))[:, 0].astype(int).tolist()
            lost = len(dataset.years) - len(years)
            return replace(dataset, years=years).noted(f"{lost} years have no value, being masked" if lost else "")

        return cls(
            list(map(as_read, datasets)),
            parts,
            fingerprint({label: task.made_from for label, task in tasks.items()}, sorted(failures)),
        )

    @property
    def usable(self) -> list[Dataset]:
        return [dataset for dataset in self.datasets if not dataset.reason]

    def rows(self, dataset: Dataset) -> np.ndarray:
        return self.parts.load(str(dataset.run))


def project_predictor(settings: MeltSettings, fields: Fields, predictor: str, emulator: Emulator) -> Pass:
    datasets = fields.datasets("survey", predictor, emulator.space, settings.baseline, settings.ensemble)
    compute = functools.partial(first_layer_sums, model=fields.store.path(f"models/{predictor}"), space=emulator.space)
    done = Pass.over(datasets, fields, f"projection/{predictor}", compute, emulator.fingerprint)
    # A historical run that failed may have been all of its model's baseline.
    return replace(done, datasets=inventory.settle(done.datasets, settings.baseline))


def melt_by_run(
    passes: dict[str, Pass], emulators: dict[str, Emulator], baseline: tuple[int, int]
) -> Iterator[tuple[Run, str, dict[str, np.ndarray]]]:
    """Only one model's sums are in memory at a time."""
    for predictor, done in passes.items():
        for _, own in itertools.groupby(done.usable, key=lambda dataset: dataset.run.model):
            sums = {dataset.run: done.rows(dataset) for dataset in own}
            for run, result in project_model(sums, emulators[predictor], baseline).items():
                yield run, predictor, result


def global_temperatures(
    settings: MeltSettings, fields: Fields, passes: dict[str, Pass]
) -> tuple[dict[tuple[str, str, str], pd.Series], str]:
    """Annual global means by run key, from the user's table or a pass over monthly `tas`, and a fingerprint."""
    ensemble = settings.ensemble
    if not ensemble.warming:
        return {}, ""
    if ensemble.warming_table:
        table = read_run_table(ensemble.warming_table)
        series = {run.key: values.to_series() for run, values in zip(runs_of(table), table, strict=True)}
        if not any(dataset.run.key in series for done in passes.values() for dataset in done.usable):
            raise InputError(
                ensemble.warming_table, "has none of the projected runs", "Name them as inventory.csv does"
            )
        return series, fingerprint(signatures([ensemble.warming_table]))

    datasets = (
        passes["tas"].usable if "tas" in passes else fields.datasets("survey", "tas", None, settings.baseline, ensemble)
    )
    monthly = [dataset for dataset in datasets if not dataset.reason and dataset.parts[0].row is None]
    done = Pass.over(monthly, fields, "warming", global_means, None)
    if failed := [dataset for dataset in done.datasets if dataset.reason]:
        log.warning("Runs with no global warming: %d, such as %s (%s)", len(failed), failed[0].run, failed[0].reason)
    rows = {dataset.run.key: done.rows(dataset) for dataset in done.usable}
    return {key: pd.Series(own[:, 1], own[:, 0].astype(int)) for key, own in rows.items()}, done.made_from


def with_temperatures(projections: xr.Dataset, temperatures: dict[tuple[str, str, str], pd.Series]) -> xr.Dataset:
    if not temperatures:
        return projections
    table = pd.DataFrame([temperatures.get(run.key, pd.Series(dtype=float)) for run in runs_of(projections)])
    values = table.reindex(columns=projections.year.to_numpy()).to_numpy(float)
    kelvin = np.where(values < 100, values + 273.15, values)  # no planet of ours is colder, so it is in Celsius
    return projections.assign(
        global_tas=(("run", "year"), kelvin, {"long_name": "annual global mean temperature", "units": "K"})
    )
