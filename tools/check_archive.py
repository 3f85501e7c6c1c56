"""Project a generated archive of the paper's size, and compare the results with the planted values.

    tools/loopback python tools/check_archive.py FOLDER

It has 891 runs of 46 models, five predictors, mixed grids and calendars, and 1% broken files. The job is run
once whole, and once killed halfway and resumed. It writes about 4 GB.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import HISTORICAL, Run
from ice.core.variables import PREDICTORS
from ice.melt.ensemble import change_from_baseline, scenarios, summarise
from ice.melt.uncertainty import TERMS, uncertainty_terms
from ice.sources.run_table import run_coords
from ice.synthetic.cmip import VARIABLES, Model, melt_of

RUNS_AND_MODELS = {
    HISTORICAL: (345, 46),
    "ssp126": (123, 30),
    "ssp245": (147, 32),
    "ssp370": (147, 28),
    "ssp585": (129, 32),
}
CALENDARS = ("noleap", "360_day", "julian", "proleptic_gregorian", "standard")
TOLERANCE = 0.05
SETTINGS = """
training: {fields: training, target: melt.csv}
ensemble: {fields: archive}
predictors: [tas, zg500, clt, radiation, prsn]
"""

random = np.random.default_rng(0)
MODELS = {
    f"Generated-{n:02d}": Model(f"Generated-{n:02d}", random.uniform(0.6, 1.4), 0.15, 8 + n % 5, CALENDARS[n // 5 % 5])
    for n in range(46)
}
RUNS = [
    Run(f"Generated-{n % models:02d}", experiment, f"r{n // models + 1}i1p1f1")
    for experiment, (count, models) in RUNS_AND_MODELS.items()
    for n in range(count)
]


def generate(folder: Path) -> dict[Path, tuple[Run, str]]:
    """Returns the broken files, each with the run and predictor that it costs."""
    teacher = Model("Generated-teacher", 1.7)
    lessons = [Run(teacher.name, experiment, f"r{n}i1p1f1") for experiment in RUNS_AND_MODELS for n in (1, 2)]
    for run in lessons:
        for variable in VARIABLES:
            teacher.write(folder / "training", run, variable)
    teacher.target(lessons).to_csv(folder / "melt.csv", index=False)
    (folder / "melt.yaml").write_text(SETTINGS)

    files = {
        MODELS[run.model].write(folder / "archive", run, name): (run, VARIABLES[name][0])
        for run in RUNS
        for name in VARIABLES
    }
    one_for_each = list({item: path for path, item in files.items()}.values())
    broken = {
        one_for_each[n]: files[one_for_each[n]] for n in random.permutation(len(one_for_each))[: len(files) // 100]
    }
    for n, path in enumerate(broken):
        content = path.read_bytes()
        path.write_bytes([content[: len(content) // 2], b"", b"<html>Gateway time-out</html>"][n % 3])
    return broken


def planted_change(lost: set[tuple[Run, str]]) -> xr.DataArray:
    changes = []
    for predictor in PREDICTORS:
        rows = [
            melt_of(MODELS[run.model].warming(run, predictor)) * (np.nan if (run, predictor) in lost else 1)
            for run in RUNS
        ]
        table = pd.DataFrame(rows)
        melt = xr.DataArray(table.to_numpy(), {**run_coords(RUNS), "year": table.columns}, ("run", "year"))
        changes.append(change_from_baseline(melt))
    return xr.concat(changes, "predictor")


def run_job(folder: Path, output: str, kill_at: int | None = None) -> None:
    began = time.monotonic()
    command = [sys.executable, "-m", "ice", "melt", "run", "melt.yaml", f"output={output}"]
    with (
        (folder / f"{output}.log").open("a") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as job,
    ):
        while kill_at and job.poll() is None:
            time.sleep(1)
            if len(list((folder / output).glob("parts/projection/*/*.npy"))) >= kill_at:
                job.kill()
    print(f"{output}: exit status {job.returncode} after {time.monotonic() - began:.0f} s")


def main(folder: Path) -> bool:
    broken = generate(folder)
    for output in ("whole", "resumed"):
        shutil.rmtree(folder / output, ignore_errors=True)
    run_job(folder, "whole")
    run_job(folder, "resumed", kill_at=len(RUNS) * len(PREDICTORS) // 2)
    run_job(folder, "resumed")

    planted = planted_change(set(broken.values()))
    summary = pd.read_csv(folder / "whole/summary.csv", index_col="experiment").drop(HISTORICAL)
    terms = pd.read_csv(folder / "whole/uncertainty.csv", index_col="year")
    errors = pd.concat(
        [
            (summary / summarise(scenarios(planted)) - 1)[["mean", "model_sd"]].abs().max(),
            (terms / uncertainty_terms(planted) - 1).loc[2050:, list(TERMS)].abs().max(),
        ]
    )
    print(f"Largest relative error, over scenarios or over the years from 2050:\n{errors.to_string()}")
    report = (folder / "whole/report.html").read_text()
    named = sum(path.name in report for path in broken)
    whole, resumed = (xr.load_dataset(folder / output / "projections.nc") for output in ("whole", "resumed"))
    print(
        f"{whole.sizes['run']} runs; {named} of {len(broken)} broken files named; "
        f"resumed equals whole: {whole.equals(resumed)}"
    )
    return errors.max() < TOLERANCE and named == len(broken) and whole.equals(resumed)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).absolute()))
