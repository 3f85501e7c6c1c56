"""Ten years of monthly 0.25° ERA5 to the cube, by ice and by xarray's `interp`."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np
import xarray as xr
import zarr  # noqa: F401  # xarray would load it while either side is being timed

from ice.core.grids.polar import NORTH
from ice.core.runtime.machine import available_cpus
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.synthetic.era5 import VARIABLES, generate_era5
from ice.synthetic.seaice import generate_record
from tools.bench.measure import Measured, Setup, timed, weather

_ONE_READER = threading.Lock()  # or the NetCDF library may crash
YEARS = (2001, 2010)
COMPARED = ["ps", "sfcWind", "huss", "tas", "rsds", "rlds", "prra", "prsn"]  # ice also fills tos along the coasts


def generate(folder: Path) -> None:
    """A file for each year north of 28°N, as `ice fetch` asks for them, in the NetCDF library's own chunks."""
    record, random = generate_record(YEARS, coarsen=1), np.random.default_rng(0)
    record.to_netcdf(folder / "siconc.nc")
    for year, times in record.time.groupby("time.year"):
        data = generate_era5(times.to_numpy(), 0.25)
        for name, (_, _, size) in VARIABLES.items():
            data[name].data += np.float32(0.05 * size) * weather(random, data[name].shape)
        data.to_netcdf(
            folder / f"era5_{year}.nc",
            encoding={name: {"zlib": True, "complevel": 1} for name in data},
        )


def _answers(cube: Path) -> dict[str, np.ndarray]:
    return {name: xr.open_zarr(cube)[name][::17].to_numpy() for name in COMPARED}


def ours(setup: Setup) -> Measured:
    """All of `ice seaice prepare`, with the ice itself."""
    folder, output = setup.made("era5", generate), setup.fresh("cube-output")
    data = {"concentration": folder / "siconc.nc", "era5": folder / "era5_*.nc"}
    seconds, cube = timed(lambda: seaice.prepare(SeaIceSettings.model_validate({"output": output, "data": data})))
    share = sum(path.stat().st_size for path in folder.glob("era5_*")) / (4 * 120 * len(VARIABLES) * 249 * 1440)
    return Measured([seconds], _answers(cube), {"compressed to": share})


def _one_year(path: Path, grid: xr.Dataset, cube: Path) -> None:
    with _ONE_READER:
        data = xr.load_dataset(path).rename(valid_time="time")
    vapour = 611.21 * np.exp(17.502 * (data.d2m - 273.16) / (data.d2m - 32.19))
    fields = {"ps": data.sp, "sfcWind": data.si10, "huss": 0.621981 * vapour / (data.sp - 0.378019 * vapour)}
    fields |= {"tas": data.t2m, "rsds": data.ssrd / 86_400, "rlds": data.strd / 86_400, "tos": data.sst}
    fields |= {"prra": (data.tp - data.sf) / 86.4, "prsn": data.sf / 86.4}
    closed = (
        xr.Dataset(fields).pad(longitude=(0, 1), mode="wrap").assign_coords(longitude=[*data.longitude.values, 180])
    )
    polar = closed.interp(latitude=grid.lat, longitude=(grid.lon + 180) % 360 - 180).astype(np.float32)
    polar.reset_coords(drop=True).to_zarr(cube, region="auto")


def by_interp(setup: Setup, way: str) -> Measured:
    """The predictors alone, a year at a time. That is quicker than `open_mfdataset` with dask."""
    folder, cube = setup.made("era5", generate), setup.fresh("cube-output") / "cube.zarr"

    def run() -> None:
        with xr.open_dataset(folder / "siconc.nc", chunks={"time": 1}) as ice:
            grid = NORTH.grid(ice.x.to_numpy(), ice.y.to_numpy())
            xr.Dataset(dict.fromkeys([*COMPARED, "tos"], ice.siconc.drop_encoding())).to_zarr(
                cube, compute=False, zarr_format=2
            )
        spawn = multiprocessing.get_context("spawn")
        with (
            ThreadPoolExecutor(available_cpus())
            if way == "threads"
            else ProcessPoolExecutor(available_cpus(), spawn) as pool
        ):
            list(pool.map(_one_year, sorted(folder.glob("era5_*.nc")), repeat(grid), repeat(cube)))

    return Measured([timed(run)[0]], _answers(cube))
