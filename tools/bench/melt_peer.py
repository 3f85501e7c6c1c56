"""The melt projection as one would write it with xarray and a process pool.

python -m tools.bench.melt_peer ARCHIVE MODEL RESULT.npz also finds each run's global temperature, as ice does.
"""

import multiprocessing
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from ice.core.runtime.machine import available_cpus
from ice.melt.emulator import Emulator

BASELINE = (1979, 1998)


def process_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(available_cpus(), multiprocessing.get_context("spawn"), _one_thread)


def project(pool: Executor, archive: Path, model: Path, warming: bool) -> dict[str, np.ndarray]:
    """Return the scenario runs' `change` and, with `warming`, their `global_tas`, over (run, year)."""
    paths = sorted(archive.glob("*.nc"), key=lambda path: path.name.split("_")[2:5])
    runs = pd.DataFrame([path.name.split("_")[2:4] for path in paths], columns=["model", "experiment"])
    is_past = (runs.experiment == "historical").to_numpy()
    normals = dict(zip(runs.model[is_past], pool.map(_climatology, np.array(paths)[is_past]), strict=True))
    jobs = [(path, normals[name], model, warming) for path, name in zip(paths, runs.model, strict=True)]
    melts, temperatures = zip(*pool.map(_one_run, jobs), strict=True)
    results = pd.Series(list(melts), runs.model)
    levels = {name: float(own.sel(year=slice(*BASELINE)).mean()) for name, own in results[is_past].items()}
    change = np.array([own - levels[name] for name, own in results[~is_past].items()])
    return {"change": change} | ({"global_tas": np.array(temperatures)[~is_past]} if warming else {})


def _opened(path: Path) -> xr.Dataset:
    return xr.open_dataset(path, decode_times=xr.coders.CFDatetimeCoder(use_cftime=True))


def _summers(tas: xr.DataArray) -> xr.DataArray:
    tas = tas.isel(time=tas.time.dt.month.isin([6, 7, 8])).load()
    days = tas.time.dt.days_in_month.astype(np.float32)
    means = (tas * days).coarsen(time=3).reduce(np.sum) / 92
    return means.assign_coords(time=means.time.dt.year).rename(time="year")


def _climatology(path: Path) -> xr.DataArray:
    with _opened(path) as data:
        return _summers(data.tas.sel(time=slice(*map(str, BASELINE)))).mean("year")


def _global_means(tas: xr.DataArray) -> np.ndarray:
    area = np.cos(np.deg2rad(tas.lat))
    months = tas.mean("lon", skipna=False).weighted(area).mean("lat")
    return (months * tas.time.dt.days_in_month).coarsen(time=12).reduce(np.sum).to_numpy() / 365


def _one_run(job: tuple[Path, xr.DataArray, Path, bool]) -> tuple[xr.DataArray, np.ndarray | None]:
    """Read only the summers or, for the warming, every month once."""
    path, climatology, model, warming = job
    with _opened(path) as data:
        temperatures = _global_means(data.tas.load()) if warming else None
        anomalies = _summers(data.tas) - climatology
    emulator = Emulator.load(model)
    # Round the globe and out to the poles.
    anomalies = anomalies.pad(lon=(0, 1), mode="wrap").assign_coords(lon=[*anomalies.lon.to_numpy(), 360])
    anomalies = anomalies.pad(lat=1, mode="edge").assign_coords(lat=[-90, *anomalies.lat.to_numpy(), 90])
    regridded = anomalies.interp(lat=emulator.fitted.lat).interp(lon=emulator.fitted.lon)
    maps = regridded.to_numpy().reshape(len(regridded), -1)
    return xr.DataArray(emulator.networks.predict(maps), {"year": regridded.year}), temperatures


def _one_thread() -> None:
    threadpool_limits(1)


if __name__ == "__main__":
    archive, model, result = map(Path, sys.argv[1:])
    with process_pool() as pool:
        np.savez(result, allow_pickle=False, **project(pool, archive, model, warming=True))
