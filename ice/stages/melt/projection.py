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
from ice.core.store import Store, cf_attributes, fingerprint, signatures
from ice.melt.archive import inventory
from ice.melt.archive.datasets import Dataset
from ice.melt.archive.projection import Projection, first_layer_sums, project_model, sums_of
from ice.melt.emulator import Emulator
from ice.melt.projections import described, gather, stacked
from ice.melt.settings import MeltSettings
from ice.melt.warming import global_means
from ice.report.tables import labelled
from ice.sources.run_table import read_run_table, runs_of
from ice.stages.melt.fields import Fields
from ice.stages.melt.inputs import Inputs
from ice.stages.melt.models import Models, current_models, write_validation
from ice.stages.workspace.parts import Parts, Task
from ice.stages.workspace.results import is_stale, write_csv

log = logging.getLogger(__name__)

PROJECTIONS = "projections.nc"
OUTCOME = "parts/inventory.json"  # as it stood when the projections were made
MOST_YEARS_NAMED = 5


def write_projections(settings: MeltSettings, store: Store, inputs: Inputs) -> pd.DataFrame:
    """Write `projections.nc` and the tables that go with it. Returns the inventory, as it is after reading."""
    models = current_models(settings, store, inputs)
    write_validation(store, models)
    fields = inputs.ensemble
    passes = {name: _project_predictor(settings, fields, name, models) for name in models.by_predictor}
    store.keep_only("parts/projection", [f"parts/projection/{predictor}" for predictor in passes])
    datasets = [*fields.unknown, *(dataset for done in passes.values() for dataset in done.datasets)]
    table = write_inventory(store, datasets)
    usable = [dataset for dataset in datasets if not dataset.reason]
    if not usable:
        why = f"for one, {datasets[0].reason}" if datasets else f"there is no {' or '.join(settings.predictors)}"
        raise InputError(settings.ensemble.fields[0], f"has no usable run: {why}", f"See {store.path('inventory.csv')}")
    for row in inventory.left_out(table).itertuples():
        log.warning("Left out %s %s %s %s: %s", row.model, row.experiment, row.member, row.predictor, row.reason)

    temperatures, measured_from = _global_temperatures(settings, fields, passes)
    recipe = projection_recipe(settings, models)
    made_from = fingerprint(recipe, [done.made_from for done in passes.values()], measured_from, table.to_csv())
    if is_stale(store, PROJECTIONS, made_from) or not store.has(OUTCOME, made_from):
        by_target = {
            combination.best.predicts: gather(usable, _by_run(passes, models, place, settings.baseline), combination)
            for place, combination in enumerate(models.combinations)
        }
        quantities = ", ".join(dict.fromkeys(target.quantity for target in by_target))
        projections = _with_temperatures(described(stacked(by_target), quantities), temperatures)
        generated = models.generated or any(one.generated for one in usable)
        projections.attrs |= cf_attributes(f"Greenland projections of {quantities}", generated)
        projections.attrs |= {"baseline": settings.baseline, "recipe": recipe}
        write_csv(store, "datasets.csv", made_from, labelled(inventory.citation_table(usable), generated))
        with store.writing(OUTCOME, made_from) as draft:
            table.to_json(draft, orient="table")
        with store.writing(PROJECTIONS, made_from, closing=True) as draft:
            projections.to_netcdf(draft, encoding={name: {"zlib": True, "complevel": 1} for name in projections})
    return table


def projection_recipe(settings: MeltSettings, models: Models) -> str:
    """Fingerprint the settings and networks behind the projections, without any input file."""
    return fingerprint(settings.model_dump(include={"training", "ensemble", "combine", "baseline"}), models.fingerprint)


def write_inventory(store: Store, datasets: list[Dataset]) -> pd.DataFrame:
    table = inventory.inventory_table(sorted(datasets, key=lambda dataset: dataset.run))
    table = labelled(table, any(one.generated for one in datasets))
    write_csv(store, "inventory.csv", fingerprint(table.to_csv()), table)
    return table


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
            lost = sorted(set(dataset.years) - set(years))
            named = ", ".join(map(str, lost[:MOST_YEARS_NAMED])) + ", ..." * (len(lost) > MOST_YEARS_NAMED)
            note = f"{len(lost)} years have no value, being masked ({named})" if lost else ""
            return replace(dataset, years=years).noted(note)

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


def _project_predictor(settings: MeltSettings, fields: Fields, predictor: str, models: Models) -> Pass:
    emulator, layers = models.by_predictor[predictor][0], models.first_layers(predictor)
    datasets = usable_by(emulator, settings, fields)
    compute = functools.partial(first_layer_sums, layers=layers)
    done = Pass.over(datasets, fields, f"projection/{predictor}", compute, layers.fingerprint)
    # A historical run that failed may have been all of its model's baseline.
    return replace(
        done, datasets=inventory.settle(inventory.settle(done.datasets, emulator.baseline), settings.baseline)
    )


def usable_by(emulator: Emulator, settings: MeltSettings, fields: Fields) -> list[Dataset]:
    """Survey an emulator's predictor. A model needs the emulator's baseline years as well as those of the settings."""
    predictor = emulator.fitted.attrs["predictor"]
    datasets = fields.datasets("survey", predictor, emulator.space, emulator.baseline, settings.ensemble)
    return inventory.settle(datasets, settings.baseline)


def _by_run(
    passes: dict[str, Pass], models: Models, place: int, baseline: tuple[int, int]
) -> Iterator[tuple[Run, str, Projection]]:
    """Project every run for the target at `place`. Only one model's sums are in memory at a time."""
    for predictor, done in passes.items():
        emulators = models.by_predictor[predictor]
        ordered = sorted(done.usable, key=lambda dataset: dataset.run.configuration)
        for _, own in itertools.groupby(ordered, key=lambda dataset: dataset.run.configuration):
            sums = {dataset.run: sums_of(done.rows(dataset), emulators, place) for dataset in own}
            for run, result in project_model(sums, emulators[place], baseline).items():
                yield run, predictor, result


def _global_temperatures(
    settings: MeltSettings, fields: Fields, passes: dict[str, Pass]
) -> tuple[dict[tuple[str, str, str], pd.Series], str]:
    """Find annual global means by run key, from the user's table or a pass over monthly `tas`, and a fingerprint."""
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
    summers = passes.get("tas")  # if they have been read, only the other months are
    done = Pass.over(monthly, fields, "warming", functools.partial(global_means, with_summer=not summers), not summers)
    if failed := [dataset for dataset in done.datasets if dataset.reason]:
        log.warning("Runs with no global warming: %d, such as %s (%s)", len(failed), failed[0].run, failed[0].reason)

    def annual(dataset: Dataset) -> pd.Series:
        years, means, unread = done.rows(dataset).T
        if summers:
            rows = summers.rows(dataset)
            means = means + unread * pd.Series(rows[:, -1], rows[:, 0]).reindex(years).to_numpy()
        return pd.Series(means, years.astype(int))

    return {dataset.run.key: annual(dataset) for dataset in done.usable}, done.made_from


def _with_temperatures(projections: xr.Dataset, temperatures: dict[tuple[str, str, str], pd.Series]) -> xr.Dataset:
    if not temperatures:
        return projections
    table = pd.DataFrame([temperatures.get(run.key, pd.Series(dtype=float)) for run in runs_of(projections)])
    values = table.reindex(columns=projections.year.to_numpy()).to_numpy(float)
    kelvin = np.where(values < 100, values + 273.15, values)  # no planet of ours is colder, so it is in Celsius
    return projections.assign(
        global_tas=(("run", "year"), kelvin, {"long_name": "annual global mean temperature", "units": "K"})
    )
