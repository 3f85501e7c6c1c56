"""Build the cube. Each task handles a year, so memory does not grow with the record."""

import itertools
import logging
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import dask
import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from dask.callbacks import Callback

from ice.core import months
from ice.core.errors import InputError
from ice.core.runtime.progress import Meter
from ice.core.store import STAMP
from ice.seaice.cube import SICONC_ATTRS, daily, mean_of, open_cube
from ice.seaice.cube.month_writer import MonthInputs, MonthWriter
from ice.seaice.cube.unfinished import Row, UnfinishedCube
from ice.seaice.extent import EXTENT_ATTRS
from ice.sources.concentration.months import MonthSource
from ice.sources.era5.predictors import MonthFields
from ice.sources.predictors import Predictor

log = logging.getLogger(__name__)

_MAPS = {
    "siconc": SICONC_ATTRS,
    "siconc_filled": {"long_name": "siconc with no holes, and 0 on land", "units": "%"},
    "pole_hole": {"long_name": "cells that the satellite's orbit leaves unseen"},
}
_NUMBERS = {
    "map_extent": {**EXTENT_ATTRS, "long_name": "extent of the monthly map"},
    "area": {"standard_name": "sea_ice_area", "units": "1e6 km2"},
}
_TEXTS = {
    "source": {"long_name": "the data sets that the month comes from"},
    "product": {"long_name": "the month's leading product, with its version"},
    "last_day": {"long_name": "the last day of data in the month, as YYYY-MM-DD"},
    "digest": {"long_name": "checksum of the month's maps"},
    "made_from": {"long_name": "fingerprint of the month's files"},
}
_GRID_AND_TIME = ("time", "y", "x", "lat", "lon", "crs", "cell_area", "ocean", "lead", "month", "day")
_TAKEN = {*_MAPS, *_NUMBERS, *_TEXTS, *_GRID_AND_TIME, *daily.MAPS, daily.DIGESTS, "observed", "extent"}


@dataclass(frozen=True)
class CubeInputs:
    """All that was found in the input files, before any map is read."""

    concentration: dict[int, MonthSource]
    index: pd.Series | None = None
    era5: dict[int, MonthFields] = field(default_factory=dict)
    era5_predictors: list[Predictor] = field(default_factory=list)
    own_predictors: list[Predictor] = field(default_factory=list)

    @property
    def predictors(self) -> list[Predictor]:
        return [*self.era5_predictors, *self.own_predictors]

    @property
    def generated(self) -> bool:
        maps = (one for source in self.concentration.values() for one in source.observations)
        return any(one.generated for one in maps) or any(one.generated for one in self.predictors)

    def of_month(self, month: int) -> MonthInputs:
        own_fields = {one.name: one.steps[month] for one in self.own_predictors if month in one.steps}
        return MonthInputs(self.concentration[month], self.era5.get(month), own_fields)


def build_cube(inputs: CubeInputs, folder: Path, earlier: Path | None, scheduler: Executor) -> Path:
    """Write the cube within `folder` with dask's `scheduler`, going on from what the folder holds, and return its path.

    Months whose files are unchanged are taken from an `earlier` cube, which must be whole.
    """
    _check_predictors(inputs)
    record = range(min(inputs.concentration), max(inputs.concentration) + 1)
    maps = _MAPS | {one.name: one.attrs for one in inputs.predictors if one.series is None}
    cube = UnfinishedCube(folder, record[0])
    writer = MonthWriter.starting_with(inputs.concentration, cube)
    by_month = {month: inputs.of_month(month) for month in inputs.concentration if month not in months.SATELLITE_GAP}
    made_from = {month: writer.fingerprint(own) for month, own in by_month.items()}

    chunked = [*maps, *daily.MAPS]
    rows = cube.resume()
    if earlier:
        rows |= _carry_over(earlier, cube, made_from, chunked)
    work = {month: own for month, own in by_month.items() if month not in rows}
    log.info("Building the cube: %d months to read, %d unchanged", len(work), len(rows))
    rows |= _write_months(writer, work, chunked, scheduler)

    table = pd.DataFrame(list(rows.values()), list(rows)).assign(made_from=pd.Series(made_from)).reindex(record)
    dataset = writer.grid.assign_coords(time=months.to_times(record)).merge(_series(table, inputs))
    for name, attrs in maps.items():
        blank = np.False_ if name == "pole_hole" else np.float32(np.nan)
        lazy = dask.array.full((len(record), *dataset.ocean.shape), blank, chunks=(1, -1, -1))
        dataset[name] = ("time", "y", "x"), lazy, attrs
    if digests := {month: row[daily.DIGESTS] for month, row in rows.items() if daily.DIGESTS in row}:
        dataset = daily.with_days(dataset, digests)
        days = list(daily.digests_by_day(dataset))
        log.info("There are daily maps for %d days, from %s to %s", len(days), days[0], days[-1])
    cube.finish(dataset.assign_attrs(_attributes(inputs)))
    return cube.path


def _check_predictors(inputs: CubeInputs) -> None:
    """Refuse a predictor that has none of the record's months, or whose name the cube already uses."""
    taken = set(_TAKEN)
    for one in inputs.predictors:
        names = {mean_of(one.name), *([one.name] if one.series is None else [])}
        if not taken.isdisjoint(names) or one.name in _TAKEN:
            raise InputError(
                one.source, f"has a predictor '{one.name}', and the cube has that name already", "Rename it"
            )
        taken |= names
        if one.months.isdisjoint(inputs.concentration):
            raise _no_shared_month(one)


def _no_shared_month(predictor: Predictor) -> InputError:
    fault = f"has {predictor.name} for none of the months that have concentration"
    return InputError(predictor.source, fault, "Give it the same years")


def _write_months(
    writer: MonthWriter, work: dict[int, MonthInputs], maps: list[str], scheduler: Executor
) -> dict[int, Row]:
    """Write the months, and return their rows. Each year is noted as done as soon as it is."""
    write = dask.delayed(writer, traverse=False)  # wrapped once, so that dask neither copies nor hashes its arrays
    years = (dict(own) for _, own in itertools.groupby(sorted(work.items()), lambda item: item[0] // 12))
    tasks = [write(dask.delayed(year, traverse=False)) for year in years]
    keys = {task.key for task in tasks}
    with Meter("cube", len(work)) as meter:

        def note(key: str, rows: dict[int, Row], *_: object) -> None:
            if key in keys:
                writer.cube.note(rows, maps)
                for row in rows.values():
                    meter.advance()
                    for text in row["notes"]:  # what a worker logs is lost
                        log.warning("%s", text)

        with Callback(posttask=note):
            done = dask.compute(*tasks, scheduler=scheduler, chunksize=1, optimize_graph=False)
    return {month: row for rows in done for month, row in rows.items()}


def _series(table: pd.DataFrame, inputs: CubeInputs) -> xr.Dataset:
    """Make the variables over time alone, from a row for each month."""
    table = table.reindex(columns=[*_NUMBERS, *_TEXTS, *(mean_of(one.name) for one in inputs.predictors)])
    observed = table.map_extent.notna()
    if gaps := table.index[~observed].tolist():
        log.info("No usable map for %s", months.listing(gaps))
    series = xr.Dataset({"observed": ("time", observed.to_numpy(), {"long_name": "false in a gap or a part month"})})
    for name, attrs in _NUMBERS.items():
        series[name] = "time", table[name].to_numpy(float), attrs
    for name, attrs in _TEXTS.items():
        series[name] = "time", np.array(table[name].fillna("").tolist(), str), attrs

    for one in inputs.predictors:
        values = table[mean_of(one.name)] if one.series is None else one.series.reindex(table.index)
        if values[table.source.notna()].isna().all():
            raise _no_shared_month(one)
        if lacking := table.index[observed & values.isna()].tolist():
            log.info("No %s for %s", one.name, months.listing(lacking))
        series[mean_of(one.name)] = "time", values.to_numpy(float), one.attrs
    if inputs.predictors:
        log.info("The predictors are %s", ", ".join(one.name for one in inputs.predictors))

    extent = table.map_extent if inputs.index is None else inputs.index.reindex(table.index).where(observed)
    if observed.any() and extent.isna().all():
        fault = "has none of the months that have concentration"
        raise InputError("data.extent_index", fault, "Give it the same years")
    source = "the observed maps" if inputs.index is None else "the Sea Ice Index"
    return series.assign(extent=("time", extent.to_numpy(float), {**EXTENT_ATTRS, "source": source}))


def _attributes(inputs: CubeInputs) -> dict[str, object]:
    return {
        **STAMP,
        "Conventions": "CF-1.11",
        "title": "Monthly sea-ice record",
        "generated": int(inputs.generated),
        "predictors": " ".join(one.name for one in inputs.predictors),
        "own_predictors": " ".join(one.name for one in inputs.own_predictors),
    }


def _carry_over(earlier: Path, cube: UnfinishedCube, made_from: dict[int, str], maps: list[str]) -> dict[int, Row]:
    """Copy the chunks of the months that are unchanged, and return their rows."""
    old = open_cube(earlier)
    table = old.drop_dims(["y", "x", "day"], errors="ignore").to_dataframe().set_axis(months.from_times(old.time))
    table["step"] = range(len(table))
    unchanged = table[table.observed & (table.made_from == pd.Series(made_from).reindex(table.index))]
    for month, step in unchanged.step.items():
        cube.copy_maps(earlier, step, maps, month)
    rows = unchanged.to_dict("index")
    for month, digests in daily.digests_by_month(old).items():
        if month in rows:
            rows[month][daily.DIGESTS] = digests
    return rows
