"""The melt projection over 100 compressed monthly files of 86 years, by ice and by xarray in a process pool."""

import multiprocessing
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import Run
from ice.core.runtime.machine import available_cpus
from ice.hpc.ray.launcher import cluster
from ice.hpc.ray.tasks import task_pool
from ice.melt.emulator import Emulator
from ice.melt.settings import MeltSettings
from ice.stages import melt
from ice.synthetic.cmip import Model, write_monthly
from tools.bench import melt_problem
from tools.bench.measure import Measured, Setup, timed, weather

YEARS, BASELINE = 86, (1979, 1998)
GRIDS = {"A": (96, 144), "B": (128, 256), "C": (144, 192), "D": (160, 320)}  # common sizes in CMIP6
MEMBERS = 24  # of each model's scenario, beside one historical run


def generate(folder: Path, members: int = MEMBERS, grids: dict[str, tuple[int, int]] = GRIDS) -> None:
    """An archive, and networks for it on the paper's grid. A model's members are copies of one file."""
    random = np.random.default_rng(0)
    for model, (rows, columns) in grids.items():
        lat, lon = (np.arange(rows) + 0.5) * 180 / rows - 90, np.arange(columns) * 360 / columns
        for experiment, first, count in (("historical", 2015 - YEARS, 1), ("ssp585", 2015, members)):
            warming = np.linspace(0, 1 + 4 * (first == 2015), 12 * YEARS, dtype=np.float32)[:, None, None]
            values = (
                2 * weather(random, (12 * YEARS, rows, columns)) + warming + 260 + 35 * np.cos(np.deg2rad(lat))[:, None]
            )
            span = f"{first}01-{first + YEARS - 1}12"
            paths = [
                folder / "archive" / f"tas_Amon_{model}_{experiment}_r{n + 1}i1p1f1_gn_{span}.nc" for n in range(count)
            ]
            write_monthly(paths[0], "tas", values, "K", first, lat, lon, "noleap", compressed=True)
            for path in paths[1:]:
                shutil.copyfile(paths[0], path)

    teacher, runs = Model("Teacher", 1.6), [Run("Teacher", name, "r1i1p1f1") for name in ("historical", "ssp585")]
    target, grid = teacher.target(runs), melt_problem.GRID
    for run in runs:
        warming = teacher.warming(run)
        values = 280 + warming.to_numpy()[:, None, None] + weather(random, (len(warming), *grid.shape))
        coords = {"year": warming.index, **grid.coords, **{key: ("run", [name]) for key, name in run._asdict().items()}}
        summers = xr.Dataset({"tas": (("run", "year", "lat", "lon"), values[None], {"units": "K"})}, coords)
        summers.assign_attrs(generated=1).to_netcdf(folder / f"summers-{run.experiment}.nc")
    target.to_csv(folder / "melt.csv", index=False)
    training = {"fields": folder / "summers-*.nc", "target": folder / "melt.csv"}
    melt.train(settings(folder, folder / "trained", training=training, workers=1))


def settings(folder: Path, output: Path, **more: object) -> MeltSettings:
    ensemble = {"fields": folder / "archive", "warming": False}
    return MeltSettings.model_validate({"output": output, "ensemble": ensemble, "predictors": "tas", **more})


def _import_all(_: object) -> None:
    import ice.stages.melt  # noqa: F401

    time.sleep(1)  # so that each worker gets one


def ours(setup: Setup) -> Measured:
    """All of `ice melt project`, once Ray and its workers are up."""
    folder, output = setup.made("melt", generate), setup.fresh("melt-output")
    shutil.copytree(folder / "trained/models", output / "models")
    began = time.perf_counter()
    with cluster(), task_pool(None) as fan_out:
        list(fan_out(_import_all, dict.fromkeys(map(str, range(available_cpus())))))
        start_up = time.perf_counter() - began - 1
        seconds, _ = timed(lambda: melt.project(settings(folder, output)))
    result = xr.load_dataset(output / "projections.nc")
    change = result.change.sel(predictor="tas", year=slice(2015, None))[result.experiment == "ssp585"]
    packed = sum(path.stat().st_size for path in folder.glob("archive/*"))
    share = packed / sum(4 * 12 * YEARS * (MEMBERS + 1) * rows * columns for rows, columns in GRIDS.values())
    return Measured([seconds], {"change": change.to_numpy()}, {"start-up, s": start_up, "compressed to": share})


def _summers(path: Path, years: slice = slice(None)) -> xr.DataArray:
    with xr.open_dataset(path, decode_times=xr.coders.CFDatetimeCoder(use_cftime=True)) as data:
        tas = data.tas.sel(time=years)
        tas = tas.isel(time=tas.time.dt.month.isin([6, 7, 8])).load()
    days = tas.time.dt.days_in_month.astype(np.float32)
    means = (tas * days).coarsen(time=3).reduce(np.sum) / 92
    return means.assign_coords(time=means.time.dt.year).rename(time="year")


def _melt(job: tuple[Path, xr.DataArray, Path]) -> xr.DataArray:
    path, climatology, model = job
    emulator, anomalies = Emulator.load(model), _summers(path) - climatology
    # Round the globe and out to the poles.
    anomalies = anomalies.pad(lon=(0, 1), mode="wrap").assign_coords(lon=[*anomalies.lon.to_numpy(), 360])
    anomalies = anomalies.pad(lat=1, mode="edge").assign_coords(lat=[-90, *anomalies.lat.to_numpy(), 90])
    regridded = anomalies.interp(lat=emulator.fitted.lat).interp(lon=emulator.fitted.lon)
    maps = regridded.to_numpy().reshape(len(regridded), -1)
    return xr.DataArray(emulator.networks.predict(maps), {"year": regridded.year})


def _climatology(path: Path) -> xr.DataArray:
    return _summers(path, slice(*map(str, BASELINE))).mean("year")


def in_a_pool(setup: Setup) -> Measured:
    folder = setup.made("melt", generate)
    paths = sorted(folder.glob("archive/*.nc"))
    runs = pd.DataFrame([path.name.split("_")[2:4] for path in paths], columns=["model", "experiment"])
    is_past = (runs.experiment == "historical").to_numpy()

    def project() -> np.ndarray:
        normals = dict(zip(runs.model[is_past], pool.map(_climatology, np.array(paths)[is_past]), strict=True))
        jobs = [
            (path, normals[model], folder / "trained/models/tas") for path, model in zip(paths, runs.model, strict=True)
        ]
        results = pd.Series(list(pool.map(_melt, jobs)), runs.model)
        levels = {model: float(own.sel(year=slice(*BASELINE)).mean()) for model, own in results[is_past].items()}
        return np.array([own - levels[model] for model, own in results[~is_past].items()])

    with ProcessPoolExecutor(available_cpus(), multiprocessing.get_context("spawn"), _one_thread) as pool:
        start_up, _ = timed(lambda: list(pool.map(time.sleep, [1] * available_cpus())))
        seconds, change = timed(project)
    return Measured([seconds], {"change": change}, {"start-up, s": start_up - 1})


def _one_thread() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
