"""Read a user's own predictors: monthly series from CSV or NetCDF files, and monthly fields from NetCDF files."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import Hemisphere
from ice.core.units import conversion, converts
from ice.sources.io import overlap
from ice.sources.predictors import gridded, table
from ice.sources.predictors.gridded import Step

SUFFIXES = (*table.SUFFIXES, ".nc", ".nc4", ".zarr")
MOST_PREDICTORS = 100


@dataclass(frozen=True, eq=False)
class Predictor:
    """A predictor as the cube takes it: a `series` by month number, or else maps, which are read later."""

    name: str
    attrs: dict[str, str]  # its long_name and units
    source: object  # a file or a setting, for messages
    months: frozenset[int]
    series: pd.Series | None = None
    steps: dict[int, list[Step]] = field(default_factory=dict)  # where a user's files hold each month's map
    generated: bool = False

    @property
    def hemispheres(self) -> dict[Path, Hemisphere | None]:
        """For each file of its maps, the hemisphere that they are confined to, if they are."""
        variables = dict.fromkeys(step.variable for own in self.steps.values() for step in own)
        return {one.path: one.grid.hemisphere for one in variables if one.grid}


def read_predictors(files: list[Path]) -> list[Predictor]:
    """Find every predictor in the files, in the order of their names. One may be spread over several files."""
    by_name: dict[str, list[Predictor]] = defaultdict(list)
    for path in files:
        for found in _in_table(path) if path.suffix.lower() in table.SUFFIXES else _in_netcdf(path):
            by_name[_plain_name(found.name, path)].append(found)
        if len(by_name) > MOST_PREDICTORS:
            raise InputError(path, f"brings the predictors to more than {MOST_PREDICTORS}", "Keep those that you need")
    return [_joined(name, parts) for name, parts in sorted(by_name.items())]


def _in_table(path: Path) -> list[Predictor]:
    return [
        Predictor(name, {"long_name": name, "units": ""}, path, frozenset(series.index), series)
        for name, series in table.read_series(path).items()
    ]


def _in_netcdf(path: Path) -> list[Predictor]:
    found = []
    for variable in gridded.scan(path):
        attrs = {"long_name": variable.long_name, "units": variable.units}
        steps = defaultdict(list)
        for month, index in variable.steps:
            steps[month].append(Step(variable, index))
        series = variable.read_series() if variable.grid is None else None
        found.append(Predictor(variable.name, attrs, path, frozenset(steps), series, dict(steps), variable.generated))
    return found


def _plain_name(name: str, path: Path) -> str:
    """Make a name fit for a variable of the cube, with letters, digits and single underscores."""
    if not (plain := re.sub(r"[\W_]+", "_", name).strip("_")) or len(plain) > 50:
        raise InputError(path, f"has a predictor called '{name[:60]}'", "Give it a name of up to 50 letters and digits")
    return plain


def _joined(name: str, parts: list[Predictor]) -> Predictor:
    """Join the parts of one predictor. A month that two of them hold must be the same in both."""
    first = parts[0]
    for other in parts[1:]:
        if other.name != first.name or (other.series is None) != (first.series is None):
            fault = f"has '{other.name}', and {first.source} has another predictor that would also be called {name}"
            raise InputError(other.source, fault, "Rename one")
        if not _same_units(other.attrs["units"], first.attrs["units"]):
            fault = f"has {name} in '{other.attrs['units']}', and {first.source} has it in '{first.attrs['units']}'"
            raise InputError(other.source, fault, "Convert one, or rename it")
    known = frozenset().union(*(part.months for part in parts))
    whole = replace(first, name=name, months=known, steps={}, generated=any(part.generated for part in parts))
    if first.series is not None:
        return replace(whole, series=_joined_series(name, parts))
    return replace(
        whole, steps={month: [step for part in parts for step in part.steps.get(month, [])] for month in known}
    )


def _same_units(one: str, other: str) -> bool:
    return one == other or (converts(one, other) and conversion(one, other, "") == (1, 0))


def _joined_series(name: str, parts: list[Predictor]) -> pd.Series:
    claims = defaultdict(list)
    for part in parts:
        assert part.series is not None
        for month, value in part.series.items():
            claims[month].append((value, part.source))
    chosen = {
        month: overlap.choose(
            own, f"{name} in {months.label(month)}", lambda claim: np.array(claim[0]), lambda claim: claim[1]
        )[0]
        for month, own in sorted(claims.items())
    }
    return pd.Series(chosen, dtype=float)
