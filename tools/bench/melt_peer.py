"""The melt projection with xarray and a process pool: python -m tools.bench.melt_peer ARCHIVE MODEL RESULT.npz

It also finds each run's global temperature, as ice does. It has ice's allocator settings, forks its workers, inflates
each month once, and takes nothing of ice but the stored weights. It neither checks its inputs nor can resume.
"""

import functools
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import xarray as xr
from threadpoolctl import threadpool_limits

from ice.core.runtime import allocator
from ice.core.runtime.machine import available_cpus

BASELINE = (1979, 1998)


def project(archive: Path, model: Path, warming: bool) -> dict[str, np.ndarray]:
    """Return the scenario runs' `change` and, with `warming`, their `global_tas`, over (run, year)."""
    paths = sorted(archive.glob("*.nc"), key=lambda path: path.name.split("_")[2:5])
    runs = pd.DataFrame([path.name.split("_")[2:4] for path in paths], columns=["model", "experiment"])
    is_past = (runs.experiment == "historical").to_numpy()
    allocator.keep_all()
    _network(model)  # before the forks, which then share it
    with threadpool_limits(1), ProcessPoolExecutor(available_cpus(), multiprocessing.get_context("fork")) as pool:
        normals = dict(zip(runs.model[is_past], pool.map(_climatology, np.array(paths)[is_past]), strict=True))
        own_normals = [normals[name] for name in runs.model]
        one_run = functools.partial(_one_run, model, warming)
        melts, temperatures = zip(*pool.map(one_run, paths, own_normals), strict=True)
    results = pd.Series(list(melts), runs.model)
    levels = {name: float(own.sel(year=slice(*BASELINE)).mean()) for name, own in results[is_past].items()}
    change = np.array([own - levels[name] for name, own in results[~is_past].items()])
    return {"change": change} | ({"global_tas": np.array(temperatures)[~is_past]} if warming else {})


@functools.cache
def _network(model: Path) -> tuple[xr.DataArray, dict[str, np.ndarray]]:
    """Load the grid that the networks take, and their weights."""
    grid = xr.load_dataset(model / "fitted.nc", engine="netcdf4").climatology
    return grid, safetensors.numpy.load_file(model / "weights.safetensors")


def _opened(path: Path) -> xr.Dataset:
    times = xr.coders.CFDatetimeCoder(use_cftime=True)
    return xr.open_dataset(path, engine="netcdf4", decode_times=times, drop_variables="time_bnds")


def _summers(tas: xr.DataArray) -> xr.DataArray:
    """Average June to August. Of a variable that is not loaded, only those months are read."""
    tas = tas.isel(time=tas.time.dt.month.isin([6, 7, 8]).to_numpy())
    days = tas.time.dt.days_in_month.to_numpy().reshape(-1, 3)
    shares = (days / days.sum(axis=1, keepdims=True)).astype(np.float32)
    maps = tas.to_numpy().reshape(len(days), 3, -1)
    means = (shares[:, None] @ maps).reshape(-1, *tas.shape[1:])
    return xr.DataArray(means, {"year": tas.time[::3].dt.year.to_numpy(), "lat": tas.lat, "lon": tas.lon})


def _climatology(path: Path) -> xr.DataArray:
    with _opened(path) as data:
        return _summers(data.tas.sel(time=slice(*map(str, BASELINE)))).mean("year")


def _global_means(tas: xr.DataArray) -> np.ndarray:
    months = tas.mean("lon", skipna=False).weighted(np.cos(np.deg2rad(tas.lat))).mean("lat").to_numpy()
    days = tas.time.dt.days_in_month.to_numpy()
    return np.average(months.reshape(-1, 12), axis=1, weights=days.reshape(-1, 12))


def _one_run(
    model: Path, warming: bool, path: Path, climatology: xr.DataArray
) -> tuple[xr.DataArray, np.ndarray | None]:
    with _opened(path) as data:
        temperatures = _global_means(data.tas.load()) if warming else None
        anomalies = _summers(data.tas) - climatology
    grid, weights = _network(model)
    # Round the globe and out to the poles.
    anomalies = anomalies.pad(lon=(0, 1), mode="wrap").assign_coords(lon=[*anomalies.lon.to_numpy(), 360])
    anomalies = anomalies.pad(lat=1, mode="edge").assign_coords(lat=[-90, *anomalies.lat.to_numpy(), 90])
    regridded = anomalies.interp(lat=grid.lat, assume_sorted=True).interp(lon=grid.lon, assume_sorted=True)
    sums = np.tensordot(regridded.to_numpy().reshape(len(regridded), -1), weights["hidden_weight"], 1)
    by_network = (np.maximum(sums + weights["hidden_bias"], 0) * weights["output_weight"]).sum(axis=-1)
    return xr.DataArray(by_network.mean(axis=-1), {"year": regridded.year}), temperatures


if __name__ == "__main__":
    archive, model, result = map(Path, sys.argv[1:])
    np.savez(result, allow_pickle=False, **project(archive, model, warming=True))
