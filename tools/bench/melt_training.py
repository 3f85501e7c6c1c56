"""ice's side of the melt training case."""

import resource
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import yaml

from ice.melt.emulator.network import Networks
from ice.melt.emulator.samples import Samples
from ice.melt.emulator.validation import Trainer, side_by_side
from ice.melt.settings import Fitting
from tools.bench import melt_problem
from tools.bench.measure import Measured, Setup, peak_gb, seconds_from_the_shell, timed

RUNS = {"historical": (10, range(1850, 2015)), "ssp585": (19, range(2015, 2101))}  # members and years: 3,284 maps


def _samples() -> tuple[Samples, np.ndarray]:
    maps, melt, trained = melt_problem.generated()
    rows = pd.DataFrame({"model": "", "experiment": "", "member": "", "year": range(len(melt)), "target": melt})
    return Samples(maps, rows, melt_problem.GRID, np.zeros(maps.shape[1]), generated=True), trained


def generate(folder: Path) -> None:
    """Write the maps as summer files, with their melt as a table, in runs of the lengths that CESM2's have."""
    maps, melt, _ = melt_problem.generated()
    grid, tables, first = melt_problem.GRID, [], 0
    for experiment, (members, years) in RUNS.items():
        names = {"model": "Teacher", "experiment": experiment, "member": [f"r{n + 1}i1p1f1" for n in range(members)]}
        runs = pd.DataFrame(names)
        own = slice(first, first := first + members * len(years))
        values = (280 + maps[own]).reshape(members, len(years), *grid.shape)
        coords = {"year": years, **grid.coords, **{key: ("run", column.tolist()) for key, column in runs.items()}}
        summers = xr.Dataset({"tas": (("run", "year", "lat", "lon"), values, {"units": "K"})}, coords)
        summers.assign_attrs(generated=1).to_netcdf(folder / f"summers-{experiment}.nc")
        tables.append(runs.merge(pd.DataFrame({"year": years}), how="cross").assign(melt_gt=melt[own]))
    pd.concat(tables).to_csv(folder / "melt.csv", index=False)


def whole_command(setup: Setup) -> Measured:
    """Time `ice melt train` from the shell: reading the files, and 150 networks for an error that nothing flatters."""
    inputs, folder = setup.made("melt-training", generate), setup.fresh("melt-output")
    training = {"fields": str(inputs / "summers-*.nc"), "target": str(inputs / "melt.csv")}
    given = {"output": "out", "training": training, "ensemble": {"fields": training["fields"]}, "predictors": "tas"}
    (folder / "settings.yaml").write_text(yaml.safe_dump(given))
    seconds = seconds_from_the_shell("ice", "melt", "train", folder / "settings.yaml")
    error = pd.read_csv(folder / "out/validation.csv", index_col="method").rmse["network"]
    notes = {"error, Gt/yr": error, "peak GB": peak_gb(resource.RUSAGE_CHILDREN)}
    return Measured([seconds], {"error": np.array(error)}, notes)


def one_split(setup: Setup) -> Measured:
    """What the peer does, but for all eight penalties, and with five networks in the end.

    `ice melt train` does it for each fold of its nested validation, which `whole_command` times.
    """
    samples, trained = _samples()
    maps, melt = samples.anomalies, samples.rows.target.to_numpy()

    def fit() -> Networks:
        trainer, fitting, kept = Trainer(samples, Fitting()), Fitting(), np.flatnonzero(trained)
        components = trainer.inputs.components(kept)
        tried = trainer.try_penalties(kept.tolist())["network"]
        best = np.square(tried - melt)[:, ~trained].sum(axis=1).argmin()
        networks = trainer.ensemble(components, kept, fitting.penalties[best], side_by_side)
        return trainer.on_cells(networks, components, kept)

    seconds, networks = timed(fit)
    error = np.sqrt(np.mean(np.square(networks.predict(maps) - melt)[~trained]))
    return Measured([seconds], {"error": error}, {"error, Gt/yr": error, "peak GB": peak_gb()})
