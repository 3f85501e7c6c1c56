"""Which data sets are used, and why the others are not."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL, Run, is_standard
from ice.core.variables import PREDICTORS
from ice.melt.archive.baseline import fewest_years, no_baseline, years_of
from ice.melt.archive.datasets import Dataset
from ice.melt.settings import Ensemble
from ice.sources.cmip import names
from ice.sources.cmip.archive import Entry

COLUMNS = [*Run._fields, "predictor", "first_year", "last_year", "status", "reason"]
NOT_SELECTED = "not selected"
FIRST_SCENARIO_YEAR = 2006  # CMIP5's; a "scenario" that starts earlier has the historical years joined on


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
    if not (ensemble.experiments or entry.row is not None or is_standard(entry.run.experiment)):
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
        table = max((entry.table for entry in own), key=names.table_rank)
        if reason := ensemble and why_not_selected(own[0], ensemble):
            excluded.append(Dataset(run, predictor, reason=reason))
        elif not names.table_rank(table):
            reason = f"it is in table {table}, not in {names.MONTHLY_TABLE} or {names.DAILY_TABLE}"
            excluded.append(Dataset(run, predictor, reason=reason))
        else:
            best = _with_latest_marked([entry for entry in own if entry.table == table])
            labels = sorted({entry.grid_label for entry in best})
            groups += [[entry for entry in best if entry.grid_label == label] for label in labels]
    return groups, excluded


def _with_latest_marked(entries: list[Entry]) -> list[Entry]:
    if len({entry.version for entry in entries}) == 1:
        return entries
    return [entry._replace(is_latest=names.is_latest(entry.path, entry.version)) for entry in entries]


def settle(datasets: Iterable[Dataset], baseline: tuple[int, int]) -> list[Dataset]:
    """Apply the rules that span a model's runs of one physics. One data set is left for each run and predictor."""
    by_model = defaultdict(list)
    for dataset in datasets:
        by_model[dataset.run.configuration, dataset.predictor].append(dataset)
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

    def merit(own: list[Dataset]) -> tuple[int, int, int]:
        newest = max(part.age for one in own for part in one.parts)
        return min(baseline_years(own), fewest_years(baseline)), sum(len(one.years) for one in own), newest

    chosen = max(grids.values(), key=merit, default=[])
    found = baseline_years(chosen)
    has_baseline = found >= fewest_years(baseline)
    kept = {dataset.run: dataset for dataset in chosen if has_baseline}
    reason = "it is on another grid than its model's baseline"
    if not has_baseline:
        reason = _why_no_baseline(datasets[0].run, found, baseline)
    for dataset in datasets:
        kept.setdefault(dataset.run, dataset.excluded(reason))
    return list(kept.values())


def _why_no_baseline(run: Run, found: int, baseline: tuple[int, int]) -> str:
    physics = f", for physics p{run.physics}" if run.physics != 1 else ""
    if not found:
        return no_baseline(baseline) + physics
    years = f"{found} of the baseline years {baseline[0]}-{baseline[1]}"
    return f"its model's historical runs have only {years}{physics}, and {fewest_years(baseline)} are needed"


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
