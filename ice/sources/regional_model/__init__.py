"""Sum the gridded output of a regional climate model, such as MAR or RACMO, over the ice sheet and its basins."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.sources.io import overlap
from ice.sources.io.calendars import Calendar
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import opened
from ice.sources.io.spans import Span, parts_of, spans_of
from ice.sources.regional_model import steps
from ice.sources.regional_model.ice_areas import IceAreas
from ice.sources.regional_model.plane import Plane, variable_named

log = logging.getLogger(__name__)

SUFFIXES = (".nc", ".nc4", ".zarr")
KG_IN_A_GT = 1e12
MOST_MISSING = 0.005  # of the ice's area; a step that lacks more has no sum
MISSING_CODE = -9999


class StepSum(NamedTuple):
    """One variable in one time step."""

    path: Path
    span: Span
    calendar: Calendar
    gigatonnes: pd.Series  # by region; all NaN if too much of the map is missing


def read_yearly_sums(
    files: Sequence[Path], variables: Sequence[str], mask: Path | None = None, basins: Path | None = None
) -> pd.DataFrame:
    """Sum the files of one simulation into a table of `quantity, region, year, value`, in Gt/yr.

    `variables` are the files' own names, in any letter case. The ice mask and the cells' areas come from `mask`, or
    else from the files. Without `basins` the one region is "total". With them, ice that lies in none is the region
    "other", so that the regions add up to the total. A year that is not whole is left out, and named in a warning.
    """
    data = [path for path in files if path not in (mask, basins)]
    rows = []
    used: set[Path] = set()
    for variable in variables:
        sums = list(read_step_sums(data, variable, mask, basins))
        used.update(step.path for step in sums)
        rows += [
            (variable, region, year, value) for year, own in _by_year(sums, variable) for region, value in own.items()
        ]
    for path in sorted(set(data) - used):
        log.warning("%s: has none of %s, and is not used", path, ", ".join(variables))
    return pd.DataFrame(rows, columns=["quantity", "region", "year", "value"])


def read_step_sums(
    files: Sequence[Path], variable: str, mask: Path | None = None, basins: Path | None = None
) -> Iterator[StepSum]:
    """The sums of one variable in every step of these files, which are read one map at a time."""
    areas = None
    seen: set[str] = set()
    for path in files:
        with opened(path) as file:
            seen.update(name for name, values in file.variables.items() if values.ndim > 2)
            if (values := variable_named(file, variable)) is None:
                continue
            plane = Plane.of(file, values, path)
            dimension, time = steps.time_axis_of(file, values, path)
            factors = steps.to_kg_per_m2(file, values, time, path)
            maps = StoredMaps.of(values, path, dimension, steps.ice_sector(values, dimension, path))
        areas = areas or IceAreas.read(plane, mask or path, basins)
        if not plane.matches(areas.plane):
            raise InputError(path, f"is on another grid than {areas.plane.path}", "Give the files of one simulation")
        spans = spans_of(time)
        for span, stored, factor, days in zip(spans, maps.read(range(len(spans))), factors, time.lengths, strict=True):
            on_ice = stored.ravel()[areas.cells]
            amounts = np.where(on_ice == MISSING_CODE, np.nan, on_ice * factor)
            steps.check_magnitude(amounts, days, f"{variable} in {span}", path)
            yield StepSum(path, span, time.calendar, _summed(amounts, areas))
    if areas is None:
        where = files[0] if files else variable
        remedy = f"Choose from {', '.join(sorted(seen)[:40])}" if seen else "Name the model's gridded output"
        raise InputError(where, f"has no variable '{variable}', nor has any file beside it", remedy)


def _summed(amounts: np.ndarray, areas: IceAreas) -> pd.Series:
    """From kg m-2 in each cell of ice to Gt in each region."""
    if areas.square_metres @ np.isnan(amounts) > MOST_MISSING * areas.square_metres.sum():
        return pd.Series(np.nan, areas.names)
    kilograms = np.bincount(areas.regions, np.nan_to_num(amounts) * areas.square_metres, len(areas.names))
    return pd.Series(kilograms / KG_IN_A_GT, areas.names)


def _by_year(sums: list[StepSum], variable: str) -> list[tuple[int, pd.Series]]:
    claims: dict[Span, list[StepSum]] = defaultdict(list)
    for step in sums:
        claims[step.span].append(step)
    chosen = {
        span: overlap.choose(
            own, f"{variable} in {span}", lambda step: step.gigatonnes.to_numpy(), lambda step: step.path
        )
        for span, own in claims.items()
    }
    present = {span: step.gigatonnes for span, step in chosen.items() if not step.gigatonnes.hasnans}

    whole, incomplete = [], []
    for year in range(min(claims).month // 12, max(claims).month // 12 + 1):
        parts = [present[span] for span in parts_of(Span(months.number(year, 1), 12), present, sums[0].calendar)]
        if np.any(parts):  # a year of zeros is lost data
            whole.append((year, pd.Series(np.sum(parts, axis=0), parts[0].index)))
        else:
            incomplete.append(str(year))
    fault = f"has steps of {variable} that are missing, masked or all zero in {', '.join(incomplete)}"
    if not whole:
        extent = f"its steps run from {min(claims)} to {max(claims)}"
        raise InputError(sums[0].path, f"gives no whole year: it {fault}; {extent}", "Add the rest of each year")
    if incomplete:
        log.warning("Incomplete years are left out: the simulation in %s %s", sums[0].path.parent, fault)
    return whole
