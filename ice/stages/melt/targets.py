"""Read the series that the networks learn."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.runs import HISTORICAL, Run
from ice.core.runtime.fanout import FanOut, in_process
from ice.core.store import Store, fingerprint, signatures
from ice.melt.ensemble import by_run, summed
from ice.melt.quantities import Quantity, Target
from ice.melt.settings import RegionalModel, Training
from ice.sources import regional_model
from ice.sources.run_table import KEYS, over_runs_and_years, read_run_tables
from ice.stages.workspace.parts import Parts, Task

_ROUNDING = 0.005  # of the largest value; within it, a table's total is the sum of its regions
_FIRST_SCENARIO_YEAR = {"ssp": 2015, "rcp": 2006}

Sums = list[tuple[str, str, int, float]]  # quantity, region, year and value
_SUMS = ["quantity", "region", "year", "value"]


def read_targets(training: Training, store: Store, fan_out: FanOut) -> list[xr.DataArray]:
    """Return a (run, year) series in Gt/yr for each quantity and region."""
    if training.regional_model:
        return _from_regional_model(training.regional_model, store, fan_out)
    targets = read_run_tables(training.source)
    for target in targets:
        Quantity.named(str(target.name), training.source)
    # Learned apart from its regions, a total would no longer be their sum.
    regions = [one for one in targets if not Target("", one.attrs.get("region", "")).is_whole]
    totals = [one for one in targets if Target("", one.attrs.get("region", "")).is_whole]
    return regions if all(_is_sum_of(total, regions) for total in totals) else targets


def _from_regional_model(given: RegionalModel, store: Store, fan_out: FanOut) -> list[xr.DataArray]:
    """Sum each simulation's files in a task of its own, whose result is stored."""
    runs: dict[str, Run] = {}
    tasks = {}
    for simulation in given.runs:
        run = Run.named(simulation.model, simulation.experiment, simulation.member)
        files = find_files(simulation.files, regional_model.SUFFIXES)
        made_from = fingerprint(given.variables, signatures([*files, *filter(None, [given.mask, given.basins])]))
        if run in runs.values():
            raise InputError("training.regional_model.runs", f"has {run} twice", "List all of its files in one entry")
        runs[str(run)] = run
        tasks[str(run)] = Task(made_from, functools.partial(_yearly_sums, files, given))
    parts = Parts(store, "target", Sums)
    if failures := parts.complete(tasks, fan_out if len(tasks) > 1 else in_process):
        where, _, fault = next(iter(failures.values())).partition(": ")
        raise InputError(where, fault, "Mend the files, or the settings under training.regional_model")

    rows = pd.concat(_dated(pd.DataFrame(parts.load(label), columns=_SUMS), run) for label, run in runs.items())
    # Scenarios that branch from one historical run each hold its years.
    rows = rows.groupby([*KEYS, "quantity", "region"], as_index=False).value.mean()
    rows = rows[rows.groupby("region").value.transform("any")]  # a basin may hold no ice
    has_regions = rows.region.nunique() > 1
    return [
        over_runs_and_years(own, str(quantity), str(region) if has_regions else "")
        for (quantity, region), own in rows.groupby(["quantity", "region"])
    ]


def _yearly_sums(files: list[Path], given: RegionalModel) -> Sums:
    sums = regional_model.read_yearly_sums(files, given.variables, given.mask, given.basins)
    return [
        (quantity.lower(), str(region), int(year), float(value)) for quantity, region, year, value in sums[_SUMS].values
    ]


def _dated(sums: pd.DataFrame, run: Run) -> pd.DataFrame:
    """Name each row's run. The years before a scenario starts are those of the historical run."""
    first = _FIRST_SCENARIO_YEAR.get(run.experiment[:3], 0)
    return sums.assign(**run._asdict()).assign(experiment=np.where(sums.year < first, HISTORICAL, run.experiment))


def _is_sum_of(total: xr.DataArray, regions: list[xr.DataArray]) -> bool:
    own = [one for one in regions if one.name == total.name]
    if len(own) < 2:
        return False
    gap = (by_run(summed(own)) - by_run(total)).abs().max().max()
    return bool(gap <= _ROUNDING * np.nanmax(np.abs(total)))
