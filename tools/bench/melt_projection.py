"""The melt projection over compressed monthly files of 86 years, by ice and by xarray in a process pool."""

import shutil
from pathlib import Path

import numpy as np
import xarray as xr
import yaml

from ice.core.runs import Run
from ice.melt.settings import MeltSettings
from ice.stages import melt
from ice.synthetic.cmip import Model, write_monthly
from tools.bench import melt_peer, melt_problem
from tools.bench.measure import Measured, Setup, seconds_from_the_shell, timed, weather

YEARS = 86
GRIDS = {"A": (96, 144), "B": (128, 256), "C": (144, 192), "D": (160, 320)}  # common sizes in CMIP6
MEMBERS = 24  # of each model's scenario, beside one historical run


def generate(folder: Path, members: int = MEMBERS, grids: dict[str, tuple[int, int]] = GRIDS) -> None:
    """An archive, and networks for it on the paper's grid. A model's members are links to one file."""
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
                path.hardlink_to(paths[0])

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


def ours(setup: Setup) -> Measured:
    """Time the projection of 100 files without the warming, in a process that has its imports."""
    folder, output = setup.made("melt", generate), setup.fresh("melt-output")
    shutil.copytree(folder / "trained/models", output / "models")
    xr.load_dataset(output / "models/tas/fitted.nc")  # xarray imports more when it is first used
    seconds, _ = timed(lambda: melt.project(settings(folder, output)))
    return Measured([seconds], {"change": _scenario_runs(output).combined.to_numpy()})


def in_a_pool(setup: Setup) -> Measured:
    folder = setup.made("melt", generate)
    xr.load_dataset(folder / "trained/models/tas/fitted.nc")
    seconds, found = timed(lambda: melt_peer.project(folder / "archive", folder / "trained/models/tas", warming=False))
    return Measured([seconds], found)


def whole_command(setup: Setup, files: str) -> Measured:
    """Time `ice melt project` with its default settings, start-up and the warming included."""
    (archive, models), folder = _archive_of(setup, int(files)), setup.fresh("melt-output")
    given = {"output": "out", "emulator": str(models), "ensemble": {"fields": str(archive)}}
    (folder / "settings.yaml").write_text(yaml.safe_dump(given))
    seconds = seconds_from_the_shell("ice", "melt", "project", folder / "settings.yaml")
    result = _scenario_runs(folder / "out")
    return Measured([seconds], {"change": result.combined.to_numpy(), "global_tas": result.global_tas.to_numpy()})


def whole_script(setup: Setup, files: str) -> Measured:
    (archive, models), result = _archive_of(setup, int(files)), setup.fresh("melt-peer") / "result.npz"
    seconds = seconds_from_the_shell("tools.bench.melt_peer", archive, models / "tas", result)
    return Measured([seconds], dict(np.load(result)))


def _archive_of(setup: Setup, files: int) -> tuple[Path, Path]:
    """Link an archive of this many files, and return it with the folder of models."""
    folder, archive = setup.made("melt", generate), setup.fresh(f"melt-archive-{files}")
    for path in folder.glob("archive/*_r1i1p1f1_*.nc"):
        for member in range(1, 2 if "historical" in path.name else files // len(GRIDS)):
            (archive / path.name.replace("_r1i", f"_r{member}i")).hardlink_to(path)
    return archive, folder / "trained/models"


def _scenario_runs(output: Path) -> xr.Dataset:
    result = xr.load_dataset(output / "projections.nc").sel(year=slice(2015, None))
    return result.isel(run=(result.experiment == "ssp585").to_numpy())
