"""The stages of the melt job. Each skips what is up to date, and `run` does them all in order."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from ice.core.store import Store
from ice.hpc.ray.tasks import task_pool
from ice.melt.archive.datasets import Maps
from ice.melt.settings import MeltSettings
from ice.stages.melt import models
from ice.stages.melt.inputs import Inputs
from ice.stages.melt.projection import PROJECTIONS, usable_by, write_inventory, write_projections
from ice.stages.melt.report import write_report
from ice.stages.workspace import RAY_LOGS, claimed, workspace


def inventory(settings: MeltSettings) -> pd.DataFrame:
    """Write `inventory.csv`, and return it: every data set, and whether it can be used."""
    with workspace(settings, "inventory") as store, _inputs(settings) as inputs:
        return _inventory(settings, store, inputs)


def train(settings: MeltSettings) -> pd.DataFrame:
    """Fit each predictor's networks under `models/`, and write and return `validation.csv`."""
    with workspace(settings, "train") as store, _inputs(settings) as inputs:
        return models.train(settings, store, inputs)


def project(settings: MeltSettings) -> pd.DataFrame:
    """Write `projections.nc` and `datasets.csv`. Returns the inventory, with any data set that failed excluded."""
    with workspace(settings, "project") as store, _inputs(settings) as inputs:
        return write_projections(settings, store, inputs)


def report(settings: MeltSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the tables and `report.html` from the stored projections. Returns the summary and what was left out."""
    with workspace(settings, "report") as store:
        if store.is_outdated(PROJECTIONS):  # an earlier release made them, by a method that has since been corrected
            with _inputs(settings) as inputs:
                write_projections(settings, store, inputs)
        return write_report(settings, store)


def run(settings: MeltSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every stage in order, on one Ray. Returns what `report` does."""
    with claimed(settings), _inputs(settings) as inputs:
        for stage, work in (("inventory", _inventory), ("train", models.train), ("project", write_projections)):
            if settings.training or stage != "train":
                with workspace(settings, stage) as store:
                    work(settings, store, inputs)
        return report(settings)


@contextmanager
def _inputs(settings: MeltSettings) -> Iterator[Inputs]:
    with task_pool(settings.workers, settings.output / RAY_LOGS, settings.ray_address) as fan_out:
        yield Inputs(settings, fan_out)


def _inventory(settings: MeltSettings, store: Store, inputs: Inputs) -> pd.DataFrame:
    fields = inputs.ensemble
    datasets = list(fields.unknown)
    for predictor in settings.predictors:
        if not settings.training and (settings.emulator or (settings.models / predictor).exists()):
            datasets += usable_by(models.emulators_of(settings, predictor)[0], settings, fields)
        else:
            space = Maps(inputs.training[predictor][0]).space if settings.training else None
            datasets += fields.datasets("survey", predictor, space, settings.baseline, settings.ensemble)
    return write_inventory(store, datasets)
