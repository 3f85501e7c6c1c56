"""From the files that the melt settings name to checked data sets."""

import functools
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.core.runtime.fanout import FanOut
from ice.core.runtime.forks import in_forks
from ice.core.store import Store
from ice.core.variables import PREDICTORS
from ice.hpc.ray.launcher import is_one_machine
from ice.melt.archive import inventory
from ice.melt.archive.datasets import Dataset
from ice.melt.emulator.samples import training_datasets
from ice.melt.settings import MeltSettings
from ice.sources.cmip.archive import Entry
from ice.sources.run_table import runs_of
from ice.stages.melt.fields import Fields
from ice.stages.melt.targets import read_targets

log = logging.getLogger(__name__)

SMALL_JOB_BYTES = 10**11  # take a minute or two to read, beside which starting Ray costs little
OPENING_BYTES = 10**7  # take as long to read as a file does to open and check
STORE_BYTES = 10**9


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
    fields = Fields.listed(
        settings.ensemble.fields, store, _for_small_work(settings, fan_out), variables, settings.ensemble
    )
    inventory.check_selection(fields.entries, settings.ensemble)
    if ignored := fields.ignored:
        counts = ", ".join(f"{variable} ({count})" for variable, count in ignored.most_common(12))
        log.info(
            "Files ignored, as they are not among the predictors: %s",
            counts + (", ..." if len(ignored) > 12 else ""),
        )
    selected = (entry for entry in fields.entries if not inventory.why_not_selected(entry, settings.ensemble))
    is_small = _is_small(entry for entry in selected if entry.variable in variables)
    return fields if is_small else replace(fields, fan_out=fan_out)


def _for_small_work(settings: MeltSettings, fan_out: FanOut) -> FanOut:
    """Choose forks of this process, which need no Ray, unless the job has been given workers or a cluster."""
    return in_forks if not settings.workers and is_one_machine(settings.ray_address) else fan_out


def _is_small(entries: Iterable[Entry]) -> bool:
    """Say whether reading these files is a small job. A Zarr store is slow to measure, so its size is assumed."""
    work = 0
    for path in {entry.path for entry in entries}:
        work += OPENING_BYTES + (path.stat().st_size if path.is_file() else STORE_BYTES)
        if work > SMALL_JOB_BYTES:
            return False
    return True


def _training(settings: MeltSettings, wanted: list[Run], store: Store, fan_out: FanOut) -> dict[str, list[Dataset]]:
    training = settings.given_training
    fields = Fields.listed(training.fields, store, _for_small_work(settings, fan_out))
    for predictor in settings.predictors:
        if not any(entry.variable in PREDICTORS[predictor].variables for entry in fields.entries):
            raise InputError(training.fields[0], f"has no {predictor}", "Add it, or remove it from predictors")
    models = {run.key[0] for run in wanted}
    entries = [entry for entry in fields.entries if entry.run.key[0] in models]
    own = Fields(entries, [], store, fields.fan_out if _is_small(entries) else fan_out)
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
