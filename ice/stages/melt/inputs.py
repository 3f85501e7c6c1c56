"""From the files that the melt settings name to checked data sets."""

import functools
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.core.runtime.fanout import FanOut, in_process
from ice.core.store import Store
from ice.core.variables import PREDICTORS
from ice.hpc.ray.launcher import is_one_machine
from ice.melt.archive import inventory
from ice.melt.archive.datasets import Dataset
from ice.melt.emulator.samples import training_datasets
from ice.melt.settings import MeltSettings
from ice.sources.run_table import runs_of
from ice.stages.melt.fields import Fields
from ice.stages.melt.targets import read_targets

log = logging.getLogger(__name__)

SMALL_JOB_BYTES = 3 * 10**9  # are read by one process in about the time that Ray takes to start
OPENING_BYTES = 10**7  # take as long to read as a file does to open and check


@dataclass
class Inputs:
    """What the stages of one job read. A replica is slow to walk, so each part is found once, when first needed."""

    settings: MeltSettings
    fan_out: FanOut

    @functools.cached_property
    def ensemble(self) -> Fields:
        return _ensemble(self.settings, Store(self.settings.output), self.fan_out)

    @functools.cached_property
    def targets(self) -> list[xr.DataArray]:
        """The series to learn: one for each quantity and region."""
        return read_targets(self.settings.given_training, Store(self.settings.output), self.fan_out)

    @functools.cached_property
    def training(self) -> dict[str, list[Dataset]]:
        """Each predictor's data sets for the targets."""
        runs = sorted({run for target in self.targets for run in runs_of(target)})
        return _training(self.settings, runs, Store(self.settings.output), self.fan_out)


def _ensemble(settings: MeltSettings, store: Store, fan_out: FanOut) -> Fields:
    wanted = set().union(*(PREDICTORS[name].variables for name in settings.predictors))
    for_warming = PREDICTORS["tas"].variables if settings.ensemble.warming else []
    variables = wanted.union(for_warming)
    fields = Fields.listed(settings.ensemble.fields, store, fan_out, variables, settings.ensemble)
    inventory.check_selection(fields.entries, settings.ensemble)
    if ignored := fields.ignored:
        counts = ", ".join(f"{variable} ({count})" for variable, count in ignored.most_common(12))
        log.info(
            "Files ignored, as they are not among the predictors: %s",
            counts + (", ..." if len(ignored) > 12 else ""),
        )
    selected = (entry for entry in fields.entries if not inventory.why_not_selected(entry, settings.ensemble))
    return _without_ray_if_small(settings, fields, (entry.path for entry in selected if entry.variable in variables))


def _without_ray_if_small(settings: MeltSettings, fields: Fields, files: Iterable[Path]) -> Fields:
    """Do in this process a job that would be over before Ray had started, unless it has workers or a cluster."""
    if settings.workers or not is_one_machine(settings.ray_address):
        return fields
    work = 0
    for path in set(files):
        work += OPENING_BYTES + (path.stat().st_size if path.is_file() else SMALL_JOB_BYTES)
        if work > SMALL_JOB_BYTES:
            return fields
    return replace(fields, fan_out=in_process)


def _training(settings: MeltSettings, wanted: list[Run], store: Store, fan_out: FanOut) -> dict[str, list[Dataset]]:
    training = settings.given_training
    fields = Fields.listed(training.fields, store, fan_out)
    for predictor in settings.predictors:
        if not any(entry.variable in PREDICTORS[predictor].variables for entry in fields.entries):
            raise InputError(training.fields[0], f"has no {predictor}", "Add it, or remove it from predictors")
    models = {run.key[0] for run in wanted}
    own = Fields([entry for entry in fields.entries if entry.run.key[0] in models], [], store, fan_out)
    own = _without_ray_if_small(settings, own, (entry.path for entry in own.entries))
    found = {name: own.datasets("training", name, None, settings.baseline) for name in settings.predictors}

    present = {dataset.run.key for datasets in found.values() for dataset in datasets}
    if lacking := [run for run in wanted if run.key not in present]:
        unread = f" ({fields.unknown[0].reason})" if fields.unknown else ""
        runs = sorted({entry.run for entry in fields.entries}, key=lambda run: (run.key[0] != lacking[0].key[0], run))
        remedy = f"Add its fields, or correct or delete its rows; the fields have {', '.join(map(str, runs[:4]))}"
        raise InputError(training.source, f"the run {lacking[0]} has no fields in training.fields{unread}", remedy)
    return {
        name: training_datasets(wanted, datasets, name, settings.baseline, training.source)
        for name, datasets in found.items()
    }
