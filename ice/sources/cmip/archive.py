"""Find what each file of an archive holds: from its name where that follows CMIP, else from its header."""

import re
from pathlib import Path
from typing import NamedTuple

import netCDF4

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL, Run, first_scenario_year, is_standard, scenarios_in
from ice.core.variables import VARIABLES
from ice.sources.cmip import identity, names, summer_file
from ice.sources.cmip.identity import cmip_attribute
from ice.sources.cmip.monthly_file import time_axis_of
from ice.sources.cmip.names import MEMBER, MONTHLY_TABLE
from ice.sources.io.netcdf import attribute, opened
from ice.sources.io.time_axis import months_in_name

SUFFIXES = (".nc", ".nc4", ".zarr")
LAST_HISTORICAL_YEAR = 2030  # a "historical" run that goes further has a scenario joined on
HISTORICAL_OVERRUN = 2  # years into the scenarios, which some historical runs have

_RUN = rf"(?P<model>[^_]+)_(?P<experiment>(?:hist(?:orical)?_)?[^_]+)_(?P<member>{MEMBER})"
_END = r"(?:_[\d-]+(?:-clim)?)?\.(?:nc4?|zarr)"
_TABLE = r"(?P<table>(?i:[^_]*(?:mon|day|daily|hr|yr|ann|fx|clim|dec|aero|a1)[^_]*))"
_CMIP_NAME = re.compile(rf"(?P<variable>[^_]+)_{_TABLE}_{_RUN}(?:_(?P<grid>g[^_.]*))?{_END}")
_BRANDED = r"(?P<variable>[^_]+)_(?P<brand>t\w+-\w+-\w+-\w+?)_(?P<table>[^_]+)_(?P<region>[^_]+)_(?P<grid>g[^_]*)"
_CMIP7_NAME = re.compile(rf"{_BRANDED}_{_RUN}{_END}")
_RUN_IN_NAME = re.compile(rf"_{_RUN}")


class Entry(NamedTuple):
    """One variable of one run in one file."""

    path: Path
    run: Run
    variable: str
    table: str = MONTHLY_TABLE
    grid_label: str = ""
    version: str = ""
    row: int | None = None  # along `run`, in a summer file
    is_latest: bool = False  # the archive marks its version so


def entry_from_name(path: Path) -> Entry | None:
    """Identify a CMIP5, CMIP6 or CMIP7 file without opening it. It is None if the name leaves a doubt."""
    if not (name := _CMIP_NAME.fullmatch(path.name) or _CMIP7_NAME.fullmatch(path.name)):
        return None
    run = _run_in(name)
    span = months_in_name(path.name) if run.experiment == HISTORICAL else None
    if span and span[1] // 12 > LAST_HISTORICAL_YEAR:
        return None
    parts = name.groupdict("")
    variable = names.branded_variable(name["variable"], parts.get("brand", ""), parts.get("region", ""))
    return Entry(path, run, variable, names.table_named(name["table"]), parts["grid"], names.version_of(path))


def entries_from_header(path: Path) -> list[Entry]:
    """Identify a summer file, a CESM history file, a Zarr store or a renamed CMIP file."""
    with opened(path) as file:
        if summer_file.is_summer_file(file):
            held = [name for name, values in file.variables.items() if {"run", "year"} < set(values.dimensions)]
            runs = summer_file.runs_in(file, path)
            entries = [Entry(path, run, name, row=row) for row, run in enumerate(runs) for name in held]
        else:
            entries = _entries_of_a_run(file, path)
    if not entries:
        raise InputError(path, "has no variable over time, latitude and longitude", "Move it out of the folder")
    return entries


def _entries_of_a_run(file: netCDF4.Dataset, path: Path) -> list[Entry]:
    run, main = _run_of(file, path), attribute(file, "variable_id")
    held = [name for name, values in file.variables.items() if values.ndim > 2 or name == main]
    held = [name for name in held if name in VARIABLES] or held[:1]  # CESM writes hundreds to a file
    if held and run.experiment == HISTORICAL:
        run = run._replace(experiment=_scenario_joined_on(file, held[0], path) or HISTORICAL)
    members = [run.member] if run.member else identity.members_in(file)

    name = re.match(_BRANDED, path.name) or _CMIP_NAME.fullmatch(path.name)
    in_name = name.groupdict("") if name else {}
    brand = cmip_attribute(file, "branding_suffix") or in_name.get("brand", "")
    variables = [names.branded_variable(root, brand, attribute(file, "region") if brand else "") for root in held]
    table = attribute(file, "frequency") if brand else cmip_attribute(file, "table_id", "time_period_freq")
    grid_label = cmip_attribute(file, "grid_label") or in_name.get("grid", "")
    where = names.table_named(table or in_name.get("table", "")), grid_label, names.version_of(path)
    return [Entry(path, run._replace(member=member), variable, *where) for member in members for variable in variables]


def _run_in(name: re.Match[str]) -> Run:
    model, experiment = name["model"], name["experiment"]
    if is_standard(model):  # NorESM2 first issued files with the two swapped
        model, experiment = experiment, model
    return Run.named(model, experiment, name["member"])


def _run_of(file: netCDF4.Dataset, path: Path) -> Run:
    """The run by the CMIP attributes, else by the CESM case, else by the name. With several members, it has none."""
    stated, has_members = identity.stated_run(file), len(identity.members_in(file)) > 1
    if stated.model and stated.experiment and (stated.member or has_members):
        _check_words_in_name(stated, path)
        return stated
    if cases := [case for case in (attribute(file, "case"), names.cesm_case_in(path.name)) if case]:
        run = _cesm_run(cases, path)
    elif name := _RUN_IN_NAME.search(path.name):
        run = _run_in(name)
    else:
        fault = "is neither a summer file nor CMIP or CESM output"
        raise InputError(path, fault, "Give it the attributes source_id, experiment_id and variant_label")
    return run._replace(member="") if has_members else run


def _check_words_in_name(stated: Run, path: Path) -> None:
    """Refuse a freely named file whose name mentions another scenario or member than its attributes."""
    scenarios, members = scenarios_in(path.name), re.findall(MEMBER, path.name)
    if scenarios and first_scenario_year(stated.experiment) and stated.experiment not in scenarios:
        fault = f"is named as experiment {min(scenarios)}, but its attributes say {stated.experiment}"
        raise InputError(path, fault, identity.REMEDY)
    if members and re.fullmatch(MEMBER, stated.member) and not any(one.endswith(stated.member) for one in members):
        raise InputError(
            path, f"is named as member {members[0]}, but its attributes say {stated.member}", identity.REMEDY
        )


def _cesm_run(cases: list[str], path: Path) -> Run:
    """The run of the `case` attribute, which the case in the name must not contradict."""
    stated, named = names.cesm_run(cases[0]), names.cesm_run(cases[-1])
    if stated == named or named.model == "CESM":  # the name has no standard case
        return stated
    if HISTORICAL not in (stated.experiment, named.experiment) or stated.member != named.member:
        raise InputError(path, f"is named as case {cases[-1]}, but its attributes say {cases[0]}", identity.REMEDY)
    return named if stated.experiment == HISTORICAL else stated  # merged from the two


def _scenario_joined_on(file: netCDF4.Dataset, variable: str, path: Path) -> str | None:
    """The scenario with which a historical file goes on, if its name or its history tells which."""
    scenarios = scenarios_in(path.name) or scenarios_in(attribute(file, "history"))
    if len(scenarios) != 1:
        return None
    (scenario,) = scenarios
    last_year = time_axis_of(file, variable, path)[1].span[1] // 12
    return scenario if last_year >= (first_scenario_year(scenario) or 0) + HISTORICAL_OVERRUN else None
