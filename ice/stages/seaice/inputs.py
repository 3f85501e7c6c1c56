"""From the files that the sea-ice settings name to the cube."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.runtime.machine import available_cpus
from ice.core.store import Store, fingerprint, signatures
from ice.hpc.processes import dask_scheduler
from ice.hpc.slurm.site import Site
from ice.seaice.cube import open_cube
from ice.seaice.cube.build import UNFINISHED, Inputs, build_cube
from ice.seaice.cube.month_writer import MonthWriter
from ice.seaice.data_settings import Data
from ice.seaice.record import Record
from ice.seaice.settings import Prepare
from ice.sources import concentration, era5, extent_index
from ice.sources.era5 import predictors
from ice.sources.era5.table import read_area_means
from ice.stages.workspace.results import require

CUBE = "cube.zarr"
HEAVY_BYTES = 200_000_000  # of NetCDF or GRIB, from which processes repay their start
MOST_THREADS = 4  # that heavy reading keeps busy, since a fifth of it needs Python's lock


@dataclass(frozen=True)
class Files:
    concentration: list[Path]
    index: list[Path]
    era5: list[Path]

    @classmethod
    def of(cls, data: Data) -> "Files":
        return cls(
            find_files(data.concentration, concentration.SUFFIXES),
            find_files(data.extent_index or [], extent_index.SUFFIXES),
            find_files(data.era5 or [], era5.SUFFIXES),
        )

    @property
    def fingerprint(self) -> str:
        return fingerprint(*map(signatures, vars(self).values()))

    def scan(self) -> Inputs:
        maps = concentration.scan_concentration(self.concentration)
        index = extent_index.read_extent_index(self.index) if self.index else None
        tables = [path for path in self.era5 if path.suffix.lower() == era5.TABLE_SUFFIX]
        if tables and len(self.era5) > 1:
            raise InputError(
                tables[0],
                "is a table of area means beside other ERA5 files",
                "Name the one table, or the gridded files",
            )
        if tables:
            return Inputs(maps, index, area_means=read_area_means(tables[0]))
        fields = [field for path in self.era5 for field in era5.scan_file(path)]
        return Inputs(maps, index, predictors.by_month(fields) if fields else {})


def write_cube(files: Files, store: Store, prepare: Prepare) -> None:
    """The cube grows among the checkpoints, so that a job that is stopped keeps the months that it has done."""
    made_from, inputs = files.fingerprint, files.scan()
    earlier = store.path(CUBE) if store.path(CUBE).exists() else None
    with store.resumable(CUBE, made_from) as folder:
        with _scheduler(files, inputs, store, prepare) as scheduler:
            build_cube(inputs, folder, earlier, scheduler)
        with store.writing(CUBE, made_from) as draft:
            (folder / UNFINISHED).rename(draft)


def _scheduler(files: Files, inputs: Inputs, store: Store, prepare: Prepare) -> AbstractContextManager[Executor]:
    if prepare.jobs:
        from ice.hpc.dask_jobs import slurm_executor  # distributed takes a second to import

        site = Site.load(prepare.site) if prepare.site else Site()
        return slurm_executor(prepare.jobs, prepare, site, store.path("dask-logs"), store.drafts)
    few_cpus = available_cpus() <= MOST_THREADS
    fields = (field for month in inputs.era5.values() for field in month.fields)
    serial = {field.path for field in fields if not (field.suits_threads and few_cpus)}
    sizes = signatures([*files.concentration, *serial])
    packed = sum(size for name, size, _ in sizes if not name.lower().endswith(".bin"))
    return dask_scheduler(packed > HEAVY_BYTES, MonthWriter.__module__)


def current_record(data: Data, store: Store) -> Record:
    return Record(open_cube(require(store, CUBE, Files.of(data).fingerprint, "seaice prepare")))
