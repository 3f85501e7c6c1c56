"""Inventory a generated catalogue of three million rows, and check that it takes less than 1 GB of memory.

    tools/loopback python tools/check_catalogue.py FOLDER

150,000 of its rows are monthly files of the five predictors in selected runs. Only the files of one model exist.
It writes about 650 MB.
"""

import itertools
import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd

from ice.core.runs import HISTORICAL, Run
from ice.synthetic.cmip import END_WARMING, VARIABLES, Model

MOST_BYTES = 1e9
HEADER = "activity_id,institution_id,source_id,experiment_id,member_id,table_id,variable_id,grid_label,version,path"
EXPERIMENTS = [*END_WARMING, *(f"other{number}" for number in range(10))]
TABLES_AND_VARIABLES = [
    *(("Amon", name) for name in VARIABLES),
    *[("day", "tas"), ("3hr", "tas"), ("Omon", "prsn")],
    *(("Omon", f"other{number}") for number in range(31)),
]
SETTINGS = "output: out\nworkers: 1\npredictors: [tas, zg500, clt, radiation, prsn]\nensemble: {fields: site.csv}\n"


def generate(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "melt.yaml").write_text(SETTINGS)
    rows = itertools.product(range(50), EXPERIMENTS, range(1, 11), TABLES_AND_VARIABLES, range(2015, 2025))
    with (folder / "site.csv").open("w") as file:
        print(HEADER, file=file)
        for model, experiment, member, (table, variable), year in rows:
            run = f"Absent-{model}", experiment, f"r{member}i1p1f1"
            facts = "CMIP", "Generated", *run, table, variable, "gn", "v20200101"
            name = f"{variable}_{table}_{'_'.join(run)}_gn_{year}01-{year}12.nc"
            print(*facts, "/".join(("CMIP6", *facts, name)), sep=",", file=file)
        for experiment in (HISTORICAL, "ssp585"):
            run = Run("Present", experiment, "r1i1p1f1")
            path = Model(run.model).write(folder, run, "tas")
            print("CMIP", "Generated", *run, "Amon", "tas", "gn", "v20200101", path, sep=",", file=file)


def main(folder: Path) -> bool:
    generate(folder)
    subprocess.run([sys.executable, "-m", "ice", "melt", "inventory", "melt.yaml"], cwd=folder, check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * 1024
    usable = (pd.read_csv(folder / "out/inventory.csv").status == "ok").sum()
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{usable} of 2 data sets found; peak memory {peak / 1e6:.0f} MB; CPU time {seconds:.0f} s")
    return usable == 2 and peak < MOST_BYTES


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).absolute()))
