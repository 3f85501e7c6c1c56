"""Read which run a file's attributes say that it holds, and hold that against its name and its dates."""

import re
from pathlib import Path

import netCDF4

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL, Run, first_scenario_year
from ice.sources.cmip.names import MEMBER
from ice.sources.io.netcdf import attribute, texts

MEMBER_DIMENSIONS = "member_id", "member", "variant_label", "ensemble_member", "ensemble", "realization"
REMEDY = "Correct whichever is wrong"


def cmip_attribute(file: netCDF4.Dataset, *names: str) -> str:
    """The first of these global attributes that the file has, as issued or as intake-esm saves it."""
    return attribute(file, *names) or attribute(file, *(f"intake_esm_attrs:{name}" for name in names))


def stated_run(file: netCDF4.Dataset) -> Run:
    """The run according to the CMIP attributes, with an empty name for each that is absent.

    A coordinate of members outranks the attribute, which a file of several members inherits from the first.
    """
    labels = members_in(file)
    member = cmip_attribute(file, "variant_label", "member_id")
    if len(labels) > 1:
        member = ""
    elif labels and (not member or re.fullmatch(MEMBER, labels[0])):
        member = labels[0]
    elif not member and (realization := attribute(file, "realization")):  # CMIP5
        initialization, physics = attribute(file, "initialization_method"), attribute(file, "physics_version")
        member = f"r{realization}i{initialization or 1}p{physics or 1}"
    return Run.named(cmip_attribute(file, "source_id", "model_id"), cmip_attribute(file, "experiment_id"), member)


def members_in(file: netCDF4.Dataset) -> list[str]:
    """The labels in the file's coordinate of members, if it has one."""
    name = next((name for name in MEMBER_DIMENSIONS if name in file.variables), None)
    return [Run.named("", "", label).member for label in texts(file[name])] if name else []


def check_identity(named: Run, stated: Run, years: tuple[int, int], path: Path) -> None:
    """Refuse a file whose attributes give another run than its name or its row in a catalogue does.

    A file that was merged from a historical run and a scenario has the attributes of only one. Its dates show that.
    """
    if stated.model and _letters(stated.model) != _letters(named.model):
        raise _contradiction(path, "model", named.model, stated.model)
    if stated.experiment and _letters(stated.experiment) != _letters(named.experiment):
        if not _is_merged(named.experiment, stated.experiment, years):
            raise _contradiction(path, "experiment", named.experiment, stated.experiment)
    elif all(re.fullmatch(MEMBER, run.member) for run in (named, stated)) and not named.member.endswith(stated.member):
        raise _contradiction(path, "member", named.member, stated.member)


def _is_merged(named: str, stated: str, years: tuple[int, int]) -> bool:
    """Whether the two are a historical run and a scenario, and the file has years of the one that it is named for."""
    start = first_scenario_year(stated if named == HISTORICAL else named)
    if start is None or HISTORICAL not in (named, stated):
        return False
    return years[0] < start if named == HISTORICAL else years[1] >= start


def _letters(name: str) -> str:
    """CMIP5 writes `BCC-CSM1.1(m)` in attributes, and `bcc-csm1-1-m` in names."""
    return re.sub(r"[\W_]", "", name.casefold())


def _contradiction(path: Path, what: str, named: str, stated: str) -> InputError:
    return InputError(path, f"is named as {what} {named}, but its attributes say {stated}", REMEDY)
