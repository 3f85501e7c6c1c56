"""Take apart files that hold more than their names say: several members, or a historical run and a scenario."""

from collections import defaultdict
from dataclasses import replace

from ice.core.grids.space import Space
from ice.core.runs import HISTORICAL, Run, first_scenario_year
from ice.melt.archive.datasets import Dataset, survey
from ice.melt.archive.inventory import FIRST_SCENARIO_YEAR
from ice.sources.cmip.archive import LAST_HISTORICAL_YEAR, Entry


def other_members(groups: list[list[Entry]], surveyed: list[Dataset]) -> list[Entry]:
    """An entry for each further member of the files that are named for one."""
    return [
        entry._replace(run=entry.run._replace(member=member))
        for group, dataset in zip(groups, surveyed, strict=True)
        for path, member in dataset.members
        for entry in group
        if entry.path == path and entry.run.member != member
    ]


def historical_groups(groups: list[list[Entry]], surveyed: list[Dataset]) -> list[list[Entry]]:
    """For each historical run that is joined on to a scenario: the scenarios' files that hold it, and its own."""
    holders: dict[tuple[Run, str], list[Entry]] = defaultdict(list)
    for group, dataset in zip(groups, surveyed, strict=True):
        if _has_history(dataset):
            read = set(dataset.files)
            holders[_history_of(dataset.run), dataset.grid_label] += [entry for entry in group if entry.path in read]
    for group in groups:
        if (key := (group[0].run, group[0].grid_label)) in holders:
            holders[key] += group
    return list(holders.values())


def survey_history(entries: list[Entry], predictor: str, target: Space | None) -> Dataset:
    """Survey one of the `historical_groups`. Its files are compared on the years before the scenarios."""
    start = first_scenario_year(entries[0].run.experiment)
    assert start is not None
    return replace(survey(entries, predictor, target, start - 1), run=_history_of(entries[0].run))


def within_experiment(dataset: Dataset, splits: bool) -> list[Dataset]:
    """The data set with only the years that its experiment can have, and an excluded one for years that are left over.

    A scenario gives up its historical years only if it `splits`.
    """
    if dataset.reason or dataset.parts[0].row is not None:
        return [dataset]
    first, last, where = dataset.years[0], dataset.years[-1], dataset.files[-1]
    start = first_scenario_year(dataset.run.experiment)
    if start and last < start:
        return [dataset.excluded(f"{where}: is named as {dataset.run.experiment}, but its dates end before {start}")]
    if start and splits and _has_history(dataset):
        return [replace(dataset, years=[year for year in dataset.years if year >= start])]
    if dataset.run.experiment != HISTORICAL or last <= LAST_HISTORICAL_YEAR:
        return [dataset]
    reason = (
        f"{where}: is a historical run, but goes on to {last}, as if merged with a scenario that its name must give"
    )
    end = FIRST_SCENARIO_YEAR if "p" in dataset.run.member and "f" not in dataset.run.member else 2015  # CMIP5 or 6
    if first >= end:
        return [dataset.excluded(reason)]
    rest = Dataset(dataset.run._replace(experiment="unknown scenario"), dataset.predictor, reason=reason)
    return [replace(dataset, years=[year for year in dataset.years if year < end]), rest]


def _has_history(dataset: Dataset) -> bool:
    start = first_scenario_year(dataset.run.experiment)
    if dataset.reason or start is None or dataset.parts[0].row is not None:
        return False
    return dataset.years[0] < FIRST_SCENARIO_YEAR and dataset.years[-1] >= start


def _history_of(run: Run) -> Run:
    return run._replace(experiment=HISTORICAL)
