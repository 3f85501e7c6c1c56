"""From the files that the melt settings name to checked data sets."""

import functools
import logging
from collections import Counter
from dataclasses import dataclass

import xarray as xr

from ice.core.errors import InputError
from ice.core.runtime.fanout import FanOut
from ice.core.store import Store
from ice.core.variables import PREDICTORS
from ice.melt.archive import inventory
from ice.melt.archive.datasets import Dataset
from ice.melt.emulator.samples import training_datasets
from ice.melt.settings import MeltSettings
from ice.sources.run_table import read_run_table, runs_of
from ice.stages.melt.fields import Fields

log = logging.getLogger(__name__)


@dataclass
class Inputs:
    """What the stages of one job read. A replica is slow to walk, so each part is found once, when first needed."""

    settings: MeltSettings
    fan_out: FanOut

    @functools.cached_property
    def ensemble(self) -> Fields:
        return _ensemble(self.settings, Store(self.settings.output), self.fan_out)

    @functools.cached_property
    def training(self) -> tuple[xr.DataArray, dict[str, list[Dataset]]]:
        """The target, and each predictor's data sets for it."""
        return _training(self.settings, Store(self.settings.output), self.fan_out)


def _ensemble(settings: MeltSettings, store: Store, fan_out: FanOut) -> Fields:
    fields = Fields.listed(settings.ensemble.fields, store, fan_out)
    inventory.check_selection(fields.entries, settings.ensemble)
    wanted = set().union(*(PREDICTORS[name].variables for name in settings.predictors))
    ignored = Counter(
        variable for _, variable in {(entry.run, entry.variable) for entry in fields.entries} if variable not in wanted
    )
    if ignored:
        counts = ", ".join(f"{variable} ({count})" for variable, count in ignored.most_common(12))
        log.info(
            "Data sets ignored, as they are not among the predictors: %s",
            counts + (", ..." if len(ignored) > 12 else ""),
        )
    return fields


def _training(settings: MeltSettings, store: Store, fan_out: FanOut) -> tuple[xr.DataArray, dict[str, list[Dataset]]]:
    training = settings.given_training
    target = read_run_table(training.target)
    fields = Fields.listed(training.fields, store, fan_out)
    present = set()
    for predictor in settings.predictors:
        variables = PREDICTORS[predictor].variables
        having = {entry.run.key for entry in fields.entries if entry.variable in variables}
        if not having:
            raise InputError(training.fields[0], f"has no {predictor}", "Add it, or remove it from predictors")
        present |= having
    if lacking := [run for run in runs_of(target) if run.key not in present]:
        unread = f" ({fields.unknown[0].reason})" if fields.unknown else ""
        runs = sorted({entry.run for entry in fields.entries}, key=lambda run: (run.key[0] != lacking[0].key[0], run))
        remedy = f"Add its fields, or correct or delete its rows; the fields have {', '.join(map(str, runs[:4]))}"
        raise InputError(training.target, f"the run {lacking[0]} has no fields in training.fields{unread}", remedy)

    models = {run.key[0] for run in runs_of(target)}
    own = Fields([entry for entry in fields.entries if entry.run.key[0] in models], [], store, fan_out)
    found = {name: own.datasets("training", name, None, settings.baseline) for name in settings.predictors}
    return target, {
        name: training_datasets(target, datasets, name, training.target) for name, datasets in found.items()
    }
