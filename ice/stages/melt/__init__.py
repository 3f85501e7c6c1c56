"""The stages of the melt job. Each skips what is up to date, and `run` does them all in order."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.store import Store, cf_attributes, fingerprint, signatures
from ice.hpc.ray.tasks import task_pool
from ice.melt.archive.datasets import Dataset, Maps
from ice.melt.archive.inventory import citation_table, inventory_table, left_out
from ice.melt.archive.projection import gather
from ice.melt.emulator import Emulator
from ice.melt.emulator.samples import collect
from ice.melt.emulator.validation import validation_table
from ice.melt.settings import MeltSettings
from ice.report.tables import labelled
from ice.stages.melt import projection
from ice.stages.melt.inputs import Inputs
from ice.stages.melt.report import OUTCOME, PROJECTIONS, projection_recipe, write_report
from ice.stages.workspace import RAY_LOGS, claimed, workspace
from ice.stages.workspace.results import is_stale, require, write_csv

log = logging.getLogger(__name__)


def inventory(settings: MeltSettings) -> pd.DataFrame:
    """Write `inventory.csv`, and return it: every data set, and whether it can be used."""
    with workspace(settings, "inventory") as store, _inputs(settings) as inputs:
        return _inventory(settings, store, inputs)


def train(settings: MeltSettings) -> pd.DataFrame:
    """Fit each predictor's networks under `models/`, and write and return `validation.csv`."""
    with workspace(settings, "train") as store, _inputs(settings) as inputs:
        return _train(settings, store, inputs)


def project(settings: MeltSettings) -> pd.DataFrame:
    """Write `projections.nc` and `datasets.csv`. Returns the inventory, with any data set that failed excluded."""
    with workspace(settings, "project") as store, _inputs(settings) as inputs:
        return _project(settings, store, inputs)


def report(settings: MeltSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the tables and `report.html` from the stored projections. Returns the summary and what was left out."""
    with workspace(settings, "report") as store:
        return write_report(settings, store)


def run(settings: MeltSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every stage in order, on one Ray. Returns what `report` does."""
    with claimed(settings), _inputs(settings) as inputs:
        for stage, work in (("inventory", _inventory), ("train", _train), ("project", _project)):
            if settings.training or stage != "train":
                with workspace(settings, stage) as store:
                    work(settings, store, inputs)
        return report(settings)


@contextmanager
def _inputs(settings: MeltSettings) -> Iterator[Inputs]:
    with task_pool(settings.workers, settings.output / RAY_LOGS, settings.ray_address) as fan_out:
        yield Inputs(settings, fan_out)


def _inventory(settings: MeltSettings, store: Store, inputs: Inputs) -> pd.DataFrame:
    trained_on = inputs.training[1] if settings.training else {}
    fields = inputs.ensemble
    datasets = list(fields.unknown)
    for predictor in settings.predictors:
        space, model = None, store.path(f"models/{predictor}")
        if predictor in trained_on:
            space = Maps(trained_on[predictor][0]).space
        elif model.exists():
            space = Emulator.load(model).space
        datasets += fields.datasets("survey", predictor, space, settings.baseline, settings.ensemble)
    return _write_inventory(store, datasets)


def _write_inventory(store: Store, datasets: list[Dataset]) -> pd.DataFrame:
    table = inventory_table(sorted(datasets, key=lambda dataset: dataset.run))
    table = labelled(table, any(one.generated for one in datasets))
    write_csv(store, "inventory.csv", fingerprint(table.to_csv()), table)
    return table


def _model_fingerprint(settings: MeltSettings, target: xr.DataArray, datasets: list[Dataset]) -> str:
    inputs = [(dataset.parts, dataset.years, signatures(dataset.files)) for dataset in datasets]
    return fingerprint(settings.given_training.fitting.model_dump(), settings.baseline, target.to_dict(), inputs)


def _train(settings: MeltSettings, store: Store, inputs: Inputs) -> pd.DataFrame:
    training = settings.given_training
    target, by_predictor = inputs.training
    made_from = {name: _model_fingerprint(settings, target, datasets) for name, datasets in by_predictor.items()}
    for predictor, datasets in by_predictor.items():
        if is_stale(store, f"models/{predictor}", made_from[predictor]):
            samples = collect(target, datasets, settings.baseline, training.target)
            emulator = Emulator.train(predictor, samples, target, training.fitting, settings.baseline)
            with store.writing(f"models/{predictor}", made_from[predictor]) as draft:
                emulator.save(draft)
    emulators = {predictor: Emulator.load(store.path(f"models/{predictor}")) for predictor in by_predictor}
    scores = validation_table({name: emulator.samples for name, emulator in emulators.items()}).assign(
        quantity=target.name
    )
    scores = labelled(scores, any(emulator.fitted.attrs["generated"] for emulator in emulators.values()))
    write_csv(store, "validation.csv", fingerprint(made_from), scores)
    return scores


def _emulators(settings: MeltSettings, store: Store, inputs: Inputs) -> dict[str, Emulator]:
    """The stored networks, which must be up to date if the settings say how to train them."""
    if settings.training:
        target, by_predictor = inputs.training
        for predictor, datasets in by_predictor.items():
            require(store, f"models/{predictor}", _model_fingerprint(settings, target, datasets), "melt train")
    emulators: dict[str, Emulator] = {}
    for predictor in settings.predictors:
        folder = store.path(f"models/{predictor}")
        if not folder.exists():
            raise InputError(folder, "does not exist", "Add 'training' to the settings, or copy a trained model there")
        emulators[predictor] = Emulator.load(folder)
        if (own := emulators[predictor].fitted.attrs["baseline"].tolist()) != list(settings.baseline):
            raise InputError(folder, f"was trained with the baseline {own}", "Use that baseline, or train again")
    return emulators


def _project(settings: MeltSettings, store: Store, inputs: Inputs) -> pd.DataFrame:
    emulators = _emulators(settings, store, inputs)
    fields = inputs.ensemble
    passes = {
        name: projection.project_predictor(settings, fields, name, emulator) for name, emulator in emulators.items()
    }
    datasets = [*fields.unknown, *(dataset for done in passes.values() for dataset in done.datasets)]
    table = _write_inventory(store, datasets)
    usable = [dataset for dataset in datasets if not dataset.reason]
    if not usable:
        why = f"for one, {datasets[0].reason}" if datasets else f"there is no {' or '.join(settings.predictors)}"
        raise InputError(settings.ensemble.fields[0], f"has no usable run: {why}", f"See {store.path('inventory.csv')}")
    for row in left_out(table).itertuples():
        log.warning("Left out %s %s %s %s: %s", row.model, row.experiment, row.member, row.predictor, row.reason)

    temperatures, measured_from = projection.global_temperatures(settings, fields, passes)
    recipe = projection_recipe(settings, emulators)
    made_from = fingerprint(recipe, [done.made_from for done in passes.values()], measured_from, table.to_csv())
    if is_stale(store, PROJECTIONS, made_from) or not store.has(OUTCOME, made_from):
        quantity = str(next(iter(emulators.values())).target.name)
        projections = gather(usable, projection.melt_by_run(passes, emulators, settings.baseline), quantity)
        projections = projection.with_temperatures(projections, temperatures)
        generated = any(one.generated for one in usable) or any(
            one.fitted.attrs["generated"] for one in emulators.values()
        )
        projections.attrs |= cf_attributes(f"Greenland projections of {quantity}", generated)
        projections.attrs |= {"baseline": settings.baseline, "recipe": recipe}
        write_csv(store, "datasets.csv", made_from, labelled(citation_table(usable), generated))
        with store.writing(PROJECTIONS, made_from) as draft:
            projections.to_netcdf(draft, encoding={name: {"zlib": True, "complevel": 1} for name in projections})
        with store.writing(OUTCOME, made_from) as draft:
            table.to_json(draft, orient="table")
    return table
