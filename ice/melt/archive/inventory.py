"""Which data sets are used, and why the others are not."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL, Run
from ice.core.variables import PREDICTORS
from ice.melt.archive.baseline import fewest_years, no_baseline, years_of
from ice.melt.archive.datasets import Dataset
from ice.melt.settings import Ensemble
from ice.sources.cmip.archive import MONTHLY_TABLE, Entry

COLUMNS = [*Run._fields, "predictor", "first_year", "last_year", "status", "reason"]
NOT_SELECTED = "not selected"
THIN_BASELINE = "its model's baseline rests on"
FIRST_SCENARIO_YEAR = 2006  # CMIP5's; a "scenario" that starts earlier has the historical years joined on
_STANDARD_EXPERIMENT = re.compile(rf"{HISTORICAL}|ssp\d{{3}}|ssp534-over|rcp\d\d")


def check_selection(entries: list[Entry], ensemble: Ensemble) -> None:
    """A name that matches nothing is a typing mistake, which would silently change the ensemble."""
    for field in Run._fields:
        present = {getattr(entry.run, field) for entry in entries}
        for prefix, selection in (("ensemble", ensemble), ("ensemble.exclude", ensemble.exclude)):
            for pattern in getattr(selection, f"{field}s"):
                if not any(_matches(name, [pattern], field) for name in present):
                    known = ", ".join(sorted(present)[:60])
                    raise InputError(f"{prefix}.{field}s", f"'{pattern}' matches no {field}", f"Choose from {known}")


def why_not_selected(entry: Entry, ensemble: Ensemble) -> str | None:
    for field, name in entry.run._asdict().items():
        wanted = getattr(ensemble, f"{field}s")
        if _matches(name, getattr(ensemble.exclude, f"{field}s"), field):
            return f"{NOT_SELECTED}: it is in ensemble.exclude.{field}s"
        if wanted and not _matches(name, wanted, field) and (field, name) != ("experiment", HISTORICAL):
            return f"{NOT_SELECTED}: it is not in ensemble.{field}s"
    if not (ensemble.experiments or entry.row is not None or _STANDARD_EXPERIMENT.fullmatch(entry.run.experiment)):
        return f"{NOT_SELECTED}: it is neither historical nor a scenario; ensemble.experiments can name it"
    return None


def _matches(name: str, patterns: list[str], field: str) -> bool:
    spelt = (getattr(Run.named(pattern, pattern, pattern), field) for pattern in patterns)
    return any(fnmatch.fnmatchcase(name.lower(), pattern) for pattern in spelt)


def candidates(
    entries: Iterable[Entry], predictor: str, ensemble: Ensemble | None
) -> tuple[list[list[Entry]], list[Dataset]]:
    """The files worth opening, by run and grid label, and the data sets that are excluded unopened."""
    variables, by_run = PREDICTORS[predictor].variables, defaultdict(list)
    for entry in entries:
        if entry.variable in variables:
            by_run[entry.run].append(entry)
    groups, excluded = [], []
    for run, own in sorted(by_run.items()):
        monthly = [entry for entry in own if entry.table == MONTHLY_TABLE]
        if reason := ensemble and why_not_selected(own[0], ensemble):
            excluded.append(Dataset(run, predictor, reason=reason))
        elif not monthly:
            excluded.append(Dataset(run, predictor, reason=f"it is in table {own[0].table}, not in {MONTHLY_TABLE}"))
        else:
            labels = sorted({entry.grid_label for entry in monthly})
            groups += [[entry for entry in monthly if entry.grid_label == label] for label in labels]
    return groups, excluded


def settle(datasets: Iterable[Dataset], baseline: tuple[int, int]) -> list[Dataset]:
    """Apply the rules that span a model's runs, and leave one data set for each run and predictor."""
    by_model = defaultdict(list)
    for dataset in datasets:
        by_model[dataset.run.model, dataset.predictor].append(dataset)
    settled = (
        dataset for own in by_model.values() for dataset in _scenarios_win(_on_one_grid(own, baseline), baseline)
    )
    return sorted(settled, key=lambda dataset: (dataset.run, dataset.predictor))


def _on_one_grid(datasets: list[Dataset], baseline: tuple[int, int]) -> list[Dataset]:
    """An anomaly from a baseline on another grid would hold the difference between the grids."""
    grids = defaultdict(list)
    for dataset in datasets:
        if not dataset.reason:
            grids[dataset.grid_label, dataset.shape].append(dataset)

    def baseline_years(own: list[Dataset]) -> int:
        historical = {year for one in own if one.run.experiment == HISTORICAL for year in one.years}
        return len(historical.intersection(years_of(baseline)))

    def merit(own: list[Dataset]) -> tuple[bool, int, int]:
        newest = max(part.age for one in own for part in one.parts)
        return baseline_years(own) > 0, sum(len(one.years) for one in own), newest

    chosen = max(grids.values(), key=merit, default=[])
    found = baseline_years(chosen)
    if found < fewest_years(baseline):
        chosen = [one.noted(f"{THIN_BASELINE} {found} of {len(years_of(baseline))} years") for one in chosen]
    kept = {dataset.run: dataset for dataset in chosen if found}
    reason = "it is on another grid than its model's baseline" if found else no_baseline(baseline)
    for dataset in datasets:
        kept.setdefault(dataset.run, dataset.excluded(reason))
    return list(kept.values())


def _scenarios_win(datasets: list[Dataset], baseline: tuple[int, int]) -> list[Dataset]:
    """End each historical run before the first year of its model's scenarios."""
    starts = [one.years[0] for one in datasets if not one.reason and one.run.experiment != HISTORICAL]
    end = min((start for start in starts if start >= FIRST_SCENARIO_YEAR and start > baseline[1]), default=None)
    return [
        replace(one, years=[year for year in one.years if year < end] or one.years)
        if end and one.run.experiment == HISTORICAL
        else one
        for one in datasets
    ]


def inventory_table(datasets: Iterable[Dataset]) -> pd.DataFrame:
    rows = [
        (
            *dataset.run,
            dataset.predictor,
            min(dataset.years, default=None),
            max(dataset.years, default=None),
            "excluded" if dataset.reason else "ok",
            dataset.reason or "; ".join(dataset.notes),
        )
        for dataset in datasets
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"first_year": "Int64", "last_year": "Int64"})


def overview(inventory: pd.DataFrame) -> pd.DataFrame:
    """The number of usable runs, by model, experiment and predictor."""
    usable = inventory[inventory.status == "ok"]
    return pd.crosstab(usable.model, [usable.experiment, usable.predictor])


def left_out(inventory: pd.DataFrame) -> pd.DataFrame:
    """The data sets that were asked for and could not be used."""
    return inventory[(inventory.status != "ok") & ~inventory.reason.astype(str).str.startswith(NOT_SELECTED)]


def item_names(inventory: pd.DataFrame) -> list[str]:
    return [
        " ".join(filter(None, names)) for names in inventory[["model", "experiment", "member", "predictor"]].to_numpy()
    ]


def citation_table(datasets: Iterable[Dataset]) -> pd.DataFrame:
    """Every variable and version that went into the results."""
    rows = [
        (
            *dataset.run,
            part.variable,
            dataset.grid_label,
            part.version,
            len(part.files),
            part.files[0].name,
            dataset.credit,
        )
        for dataset in datasets
        if not dataset.reason
        for part in dataset.parts
    ]
    columns = [*Run._fields, "variable", "grid_label", "version", "files", "first_file", "reference"]
    return pd.DataFrame(rows, columns=columns).drop_duplicates()
