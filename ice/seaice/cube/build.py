"""Build the cube. Each task handles a year, month by month, so memory does not grow with the record."""

import itertools
import json
import logging
import shutil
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
from ice.core.variables import ICE_PREDICTORS
from ice.seaice.cube import COMPRESSOR, SICONC_ATTRS, chunk_file, mean_of, open_cube
from ice.seaice.cube.month_writer import MonthWriter
from ice.seaice.extent import EXTENT_ATTRS
from ice.sources.concentration.months import MonthSource
from ice.sources.era5.predictors import MonthFields

log = logging.getLogger(__name__)

UNFINISHED = "cube.zarr"
_MAPS = {
    "siconc": SICONC_ATTRS,
    "siconc_filled": {"long_name": "siconc with no holes, and 0 on land", "units": "%"},
    "pole_hole": {"long_name": "cells that the satellite's orbit leaves unseen"},
}
_SERIES = {
    "source": {"long_name": "the product that the month comes from"},
    "map_extent": {**EXTENT_ATTRS, "long_name": "extent of the monthly map"},
    "area": {"standard_name": "sea_ice_area", "units": "1e6 km2"},
    "digest": {"long_name": "checksum of the month's maps"},
    "made_from": {"long_name": "fingerprint of the month's files"},
}


@dataclass(frozen=True)
class Inputs:
    concentration: dict[int, MonthSource]
    index: pd.Series | None = None
    era5: dict[int, MonthFields] = field(default_factory=dict)
    area_means: pd.DataFrame | None = None


def build_cube(inputs: Inputs, folder: Path, earlier: Path | None, scheduler: Executor) -> None:
    """Write the cube as `folder / UNFINISHED` with dask's `scheduler`, going on from what the folder holds.

    Months whose files are unchanged are taken from an `earlier` cube.
    """
    sources = {month: source for month, source in inputs.concentration.items() if month not in months.SATELLITE_GAP}
    record = range(min(inputs.concentration), max(inputs.concentration) + 1)
    offered = {name for month in inputs.era5.keys() & sources for name in inputs.era5[month].recipes}
    gridded = [name for name in ICE_PREDICTORS if name in offered]
    path, journal = folder / UNFINISHED, folder / "months.jsonl"
    writer = MonthWriter.starting_with(inputs.concentration, path)
    rows = _rows_in(journal) if path.exists() else {}
    if not rows:
        journal.unlink(missing_ok=True)
        _empty_cube(writer.grid, record, gridded).to_zarr(path, mode="w", compute=False, zarr_format=2)

    made_from = {month: writer.fingerprint(source, inputs.era5.get(month)) for month, source in sources.items()}
    rows |= _carry_over(earlier, path, made_from, record[0], [*_MAPS, *gridded]) if earlier else {}
    log.info("Building the cube: %d months to read, %d unchanged", len(sources) - len(rows), len(rows))
    work = {month: (source, inputs.era5.get(month)) for month, source in sources.items() if month not in rows}
    rows |= _write_months(writer, work, record[0], journal, scheduler)

    series = pd.DataFrame(list(rows.values()), list(rows), [*_SERIES, *map(mean_of, gridded)])
    series = series.assign(made_from=pd.Series(made_from)).reindex(record)
    generated = any(one.generated for source in sources.values() for one in source.observations)
    generated |= any(one.generated for own in inputs.era5.values() for one in own.fields)
    attrs = {**STAMP, "Conventions": "CF-1.11", "title": "Monthly sea-ice record", "generated": int(generated)}
    _series_dataset(series, inputs).assign_attrs(attrs).to_zarr(path, mode="a", zarr_format=2)


def _write_months(writer: MonthWriter, work: dict, first: int, journal: Path, scheduler: Executor) -> dict[int, dict]:
    """Returns each month's row of the series, which is also added to `journal` as soon as its year is written."""
    write = dask.delayed(writer, traverse=False)  # wrapped once, so that dask neither copies nor hashes its arrays
    years = (dict(own) for _, own in itertools.groupby(sorted(work.items()), lambda item: item[0] // 12))
    tasks = [write(dask.delayed(year, traverse=False), first) for year in years]
    keys = {task.key for task in tasks}
    with journal.open("a") as lines, Meter("cube", len(work)) as meter:

        def note(key: str, rows: dict[int, dict], *_: object) -> None:
            for month_and_row in rows.items() if key in keys else ():
                print("\n" + json.dumps(month_and_row, default=float), end="", file=lines, flush=True)
                meter.advance()

        with Callback(posttask=note):
            done = dask.compute(*tasks, scheduler=scheduler, chunksize=1, optimize_graph=False)
    return {month: row for rows in done for month, row in rows.items()}


def _rows_in(journal: Path) -> dict[int, dict]:
    lines = journal.read_text().splitlines() if journal.exists() else []
    return dict(json.loads(line) for line in lines if line.endswith("}]"))  # a kill may have cut one short


def _empty_cube(grid: xr.Dataset, record: range, gridded: list[str]) -> xr.Dataset:
    cube = grid.assign_coords(time=months.to_times(record))
    for name, attrs in (_MAPS | {name: _predictor_attrs(name) for name in gridded}).items():
        blank = np.False_ if name == "pole_hole" else np.float32(np.nan)
        maps = dask.array.full((len(record), *grid.ocean.shape), blank, chunks=(1, -1, -1))
        cube[name] = ("time", "y", "x"), maps, attrs, {"compressors": [COMPRESSOR]}
    return cube


def _predictor_attrs(name: str) -> dict[str, str]:
    return {"long_name": ICE_PREDICTORS[name].long_name, "units": ICE_PREDICTORS[name].units}


def _series_dataset(series: pd.DataFrame, inputs: Inputs) -> xr.Dataset:
    """The variables over time alone, from a row for each month."""
    observed = series.map_extent.notna()
    if gaps := series.index[~observed].tolist():
        log.info("No usable map for %s", months.listing(gaps))
    if inputs.area_means is not None:
        series = series.join(inputs.area_means.rename(columns=mean_of))
    predictors = [
        name for name in ICE_PREDICTORS if mean_of(name) in series and series[mean_of(name)][observed].notna().any()
    ]
    if predictors:
        log.info("The predictors are %s", ", ".join(predictors))
    elif inputs.era5 or inputs.area_means is not None:
        raise InputError("data.era5", "has none of the months that have concentration", "Give it the same years")

    data = xr.Dataset({"observed": ("time", observed.to_numpy(), {"long_name": "false in a gap"})})
    for name, attrs in (_SERIES | {mean_of(name): _predictor_attrs(name) for name in predictors}).items():
        values = series[name].to_numpy(float) if "units" in attrs else np.array(series[name].fillna("").tolist(), str)
        data[name] = "time", values, attrs
    extent = series.map_extent if inputs.index is None else inputs.index.reindex(series.index).where(observed)
    if extent.isna().all():
        raise InputError(
            "data.extent_index", "has none of the months that have concentration", "Give it the same years"
        )
    source = "the observed maps" if inputs.index is None else "the Sea Ice Index"
    return data.assign(extent=("time", extent.to_numpy(float), {**EXTENT_ATTRS, "source": source}))


def _carry_over(earlier: Path, path: Path, made_from: dict[int, str], first: int, names: list[str]) -> dict[int, dict]:
    """Copy the chunks of the months that are unchanged, and return their rows of the series."""
    try:
        old = open_cube(earlier)
    except InputError:  # a damaged cube is simply rebuilt
        return {}
    table = old.drop_dims(["y", "x"]).to_dataframe().set_axis(months.from_times(old.time))
    table["step"] = range(len(table))
    unchanged = table[table.observed & (table.made_from == pd.Series(made_from).reindex(table.index))]
    for month, step in unchanged.step.items():
        for name in names:
            if (chunk := chunk_file(earlier, name, step)).exists():  # a blank chunk has no file
                shutil.copyfile(chunk, chunk_file(path, name, month - first))
    return unchanged.to_dict("index")
