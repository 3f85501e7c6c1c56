"""Build the cube from the files that the sea-ice settings name, and open it for the later stages."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ice.core.drafts import remove
from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.grids.polar import hemisphere_of
from ice.core.runtime.machine import available_cpus
from ice.core.store import Store, fingerprint, signatures
from ice.core.variables import ICE_PREDICTORS
from ice.hpc.processes import dask_scheduler
from ice.hpc.slurm.site import Site
from ice.seaice.cube import open_cube
from ice.seaice.cube.build import CubeInputs, build_cube
from ice.seaice.cube.month_writer import MonthWriter
from ice.seaice.data_settings import Data
from ice.seaice.record import Record
from ice.seaice.settings import Prepare
from ice.sources import concentration, era5, extent_index, predictors
from ice.sources.era5.predictors import MonthFields, by_month
from ice.sources.era5.table import read_area_means
from ice.sources.hemispheres import Located, one_hemisphere
from ice.sources.predictors import Predictor
from ice.stages.seaice.series import read_series, record_without_maps
from ice.stages.workspace.results import require

CUBE = "cube.zarr"
HEAVY_BYTES = 200_000_000  # of NetCDF or GRIB, from which processes repay their start
MOST_THREADS = 4  # that heavy reading keeps busy, since a fifth of it needs Python's lock


@dataclass(frozen=True)
class Files:
    """The files that the cube is built from."""

    concentration: list[Path]
    index: list[Path]
    era5: list[Path]
    predictors: list[Path]

    @classmethod
    def of(cls, data: Data) -> Self:
        if not data.concentration:
            raise InputError("the settings", "'data.concentration' is missing", "Name the files of ice concentration")
        return cls(
            find_files(data.concentration, concentration.SUFFIXES),
            find_files([*(data.extent_index or []), *filter(None, [data.daily_index])], extent_index.SUFFIXES),
            find_files(data.era5 or [], era5.SUFFIXES),
            find_files(data.predictors or [], predictors.SUFFIXES),
        )

    @property
    def fingerprint(self) -> str:
        return fingerprint(*map(signatures, vars(self).values()))

    def scan(self, scratch: Path) -> CubeInputs:
        """Find what the files hold, without reading their maps. Zip files are unpacked under `scratch`."""
        maps = concentration.scan_concentration(self.concentration)
        ice = concentration.located(next(iter(maps.values())).observations[0])
        index, own = extent_index.read_index(self.index), predictors.read_predictors(self.predictors)
        one_hemisphere([ice, *index.hemispheres.items(), *(file for one in own for file in one.hemispheres.items())])
        fields, offered = self._scan_era5(scratch, ice)
        usable = [one for one in offered if not one.months.isdisjoint(maps)]
        if self.era5 and not usable:
            raise InputError("data.era5", "has none of the months that have concentration", "Give it the same years")
        return CubeInputs(maps, index.monthly if self.index else None, fields, usable, own)

    def _scan_era5(self, scratch: Path, ice: Located) -> tuple[dict[int, MonthFields], list[Predictor]]:
        """Return ERA5's fields by month, and its predictors in the paper's order."""
        tables = [path for path in self.era5 if path.suffix.lower() == era5.TABLE_SUFFIX]
        if tables and len(self.era5) > 1:
            fault = "is a table of area means beside other ERA5 files"
            raise InputError(tables[0], fault, "Name the one table, or the gridded files")
        means = read_area_means(tables[0], ice) if tables else pd.DataFrame()
        fields = [] if tables else era5.scan_files(self.era5, scratch, ice.hemisphere)
        monthly = by_month(fields, ice.source) if fields else {}
        generated = any(field.generated for field in fields)
        found = []
        for name, variable in ICE_PREDICTORS.items():
            series = means[name].dropna() if name in means else None
            mapped = (month for month, own in monthly.items() if name in own.recipes)
            months = frozenset(mapped if series is None else series.index)
            attrs = {"long_name": variable.long_name, "units": variable.units}
            found.append(Predictor(name, attrs, "data.era5", months, series, generated=generated))
        return monthly, found


def write_cube(files: Files, store: Store, prepare: Prepare) -> None:
    """Build the cube. It grows among the checkpoints, so that a stopped job keeps the months that it has done."""
    made_from, scratch = files.fingerprint, store.drafts / "unpacked"
    earlier = store.path(CUBE) if store.fingerprint_of(CUBE) else None
    try:
        inputs = files.scan(scratch)
        with _scheduler(files, inputs, store, prepare) as scheduler:
            cube = build_cube(inputs, store.checkpoints(CUBE, made_from), earlier, scheduler)
    finally:
        remove(scratch)
    with store.writing(CUBE, made_from) as draft:
        cube.rename(draft)


def _scheduler(files: Files, inputs: CubeInputs, store: Store, prepare: Prepare) -> AbstractContextManager[Executor]:
    if prepare.jobs:
        from ice.hpc.dask_jobs import slurm_executor  # distributed takes a second to import

        site = Site.load(prepare.site) if prepare.site else Site()
        return slurm_executor(prepare.jobs, prepare, site, store.path("dask-logs"), store.drafts)
    few_cpus = available_cpus() <= MOST_THREADS
    fields = (field for month in inputs.era5.values() for field in month.fields)
    serial = {field.path for field in fields if not (field.suits_threads and few_cpus)}
    sizes = signatures([*files.concentration, *files.predictors, *serial])
    packed = sum(size for name, size, _ in sizes if not name.lower().endswith(".bin"))
    return dask_scheduler(packed > HEAVY_BYTES, MonthWriter.__module__)


def current_record(data: Data, store: Store) -> Record:
    """Open the cube, which must be up to date. One that an earlier release wrote is built again first."""
    if not data.concentration:
        return record_without_maps(data)
    files = Files.of(data)
    if store.is_outdated(CUBE):
        write_cube(files, store, Prepare())
    cube = open_cube(require(store, CUBE, files.fingerprint, "seaice prepare"))
    if not cube.observed.any():
        fault = f"has no whole month: its data end on {max(cube.last_day.to_numpy())}"
        raise InputError("data.concentration", fault, "Add monthly files, or the daily files of whole months")
    return Record(cube, read_series(data, Located(files.concentration[0], hemisphere_of(cube))))
