"""What each file of an archive holds: from its name where that follows CMIP, else from its header."""

import re
from pathlib import Path
from typing import NamedTuple

import netCDF4

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL, Run
from ice.core.variables import VARIABLES
from ice.sources.cmip import summer_file
from ice.sources.io.netcdf import attribute, opened

SUFFIXES = (".nc", ".nc4")
MONTHLY_TABLE = "Amon"

_CMIP_NAME = re.compile(
    r"(?P<variable>[^_]+)_(?P<table>[^_]+)_(?P<model>[^_]+)_(?P<experiment>[^_]+)"
    r"_(?P<member>(?:s\d{4}-)?r\d+i\d+p\d+(?:f\d+)?)(?:_(?P<grid>g[^_.]*))?(?:_[\d-]+(?:-clim)?)?\.nc4?"
)
_VERSION = re.compile(r"[vd]\d+|latest")
_CESM_CASE = re.compile(r"\w\.e(?P<release>\d)\d*\.(?P<compset>\w+)\..*\.(?P<member>\d+)")


class Entry(NamedTuple):
    """One variable of one run in one file."""

    path: Path
    run: Run
    variable: str
    table: str = MONTHLY_TABLE
    grid_label: str = ""
    version: str = ""
    row: int | None = None  # along `run`, in a summer file


def entry_from_name(path: Path) -> Entry | None:
    """Identify a CMIP5 or CMIP6 file without opening it."""
    if not (name := _CMIP_NAME.fullmatch(path.name)):
        return None
    run = Run.named(name["model"], name["experiment"], name["member"])
    return Entry(path, run, name["variable"], name["table"], name["grid"] or "", version_of(path))


def version_of(path: Path) -> str:
    """The version folder that a file lies in: its parent in CMIP6, and the one above in CMIP5."""
    return next((part for part in reversed(path.parts[-3:-1]) if _VERSION.fullmatch(part)), "")


def entries_from_header(path: Path) -> list[Entry]:
    """Identify a summer file, a CESM history file or a renamed CMIP file."""
    with opened(path) as file:
        if summer_file.is_summer_file(file):
            names = [name for name, values in file.variables.items() if {"run", "year"} < set(values.dimensions)]
            runs = summer_file.runs_in(file, path)
            return [Entry(path, run, name, row=row) for row, run in enumerate(runs) for name in names]
        run, table = _run_of(file, path), _table_of(file)
        names = [
            name for name, values in file.variables.items() if values.ndim > 2 or name == attribute(file, "variable_id")
        ]
        names = [name for name in names if name in VARIABLES] or names[:1]  # CESM writes hundreds to a file
        return [Entry(path, run, name, table, attribute(file, "grid_label"), version_of(path)) for name in names]


def _table_of(file: netCDF4.Dataset) -> str:
    if table := attribute(file, "table_id").removeprefix("Table ").partition(" ")[0]:
        return table
    frequency = attribute(file, "time_period_freq")  # CESM's
    return MONTHLY_TABLE if frequency in ("", "month_1") else frequency


def _run_of(file: netCDF4.Dataset, path: Path) -> Run:
    model, experiment = attribute(file, "source_id", "model_id"), attribute(file, "experiment_id")
    member = attribute(file, "variant_label")
    if not member and "realization" in file.ncattrs():
        parts = ("realization", "initialization_method", "physics_version")
        member = "r{}i{}p{}".format(*(attribute(file, part) or 1 for part in parts))
    if model and experiment and member:
        return Run.named(model, experiment, member)
    if case := attribute(file, "case"):
        return cesm_run(case)
    fault = "is neither a summer file nor CMIP or CESM output"
    raise InputError(path, fault, "Give it the attributes source_id, experiment_id and variant_label")


def cesm_run(case: str) -> Run:
    """`b.e21.BSSP585cmip6.f09_g17.CMIP6-SSP5-8.5.002` is member 2 of CESM2 under ssp585."""
    if not (parts := _CESM_CASE.fullmatch(case)):
        return Run("CESM", case, "1")
    compset = parts["compset"]
    model = f"CESM{parts['release']}" + ("-WACCM" if compset.startswith("BW") else "")
    scenario = re.search(r"SSP\d{3}|RCP\d\d", compset)
    experiment = scenario[0] if scenario else HISTORICAL if re.search("HIST|20TR", compset) else compset
    return Run.named(model, experiment, parts["member"])
