"""Time whole commands on small and large generated inputs: python -m tools.bench.commands

It prints each one's time and the peak memory of its main process, and the share of training spent waiting for data.
"""

import functools
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.training import loop
from tools.bench import cube, melt_projection
from tools.bench.measure import Setup

SMALL_GRIDS = dict.fromkeys("ABCD", (16, 32))


def run(label: str, *arguments: object) -> None:
    began = time.perf_counter()
    command = [sys.executable, "-m", "ice", *map(str, arguments)]
    job = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while job.poll() is None:
        time.sleep(0.01)
        for line in Path(f"/proc/{job.pid}/status").read_text().splitlines():
            peak = int(line.split()[1]) if line.startswith("VmHWM") else peak
    assert job.returncode == 0, job.args
    print(f"{label:58} {time.perf_counter() - began:7.2f} s {peak / 1e6:6.2f} GB", flush=True)


def melt_commands(setup: Setup) -> None:
    for runs in (100, 1000):
        generate = functools.partial(melt_projection.generate, members=runs // 4 - 1, grids=SMALL_GRIDS)
        folder = setup.made(f"melt-{runs}", generate)
        output = setup.fresh("melt-output")
        shutil.copytree(folder / "trained/models", output / "models")
        given = {"output": ".", "ensemble": {"fields": str(folder / "archive")}, "predictors": "tas"}
        (output / "given.yaml").write_text(yaml.safe_dump(given))
        for label in ("run", "run again, with nothing to do"):
            run(f"melt {label}, {runs} runs", "melt", "run", output / "given.yaml")
        run(
            f"melt report of another period, {runs} runs", "melt", "report", output / "given.yaml", "report.period=2050"
        )


def seaice_commands(setup: Setup) -> None:
    folder, output = setup.made("era5", cube.generate), setup.fresh("cube-output")
    given = {
        "output": ".",
        "data": {"concentration": str(folder / "siconc.nc"), "era5": str(folder / "era5_*.nc")},
        "split": {"train": [2001, 2005], "validation": [2006, 2006], "test": [2007, 2010]},
        "forecasters": ["multitask_convlstm", "multitask_cnn"],
        "training": {"epochs": 3},
    }
    (path := output / "given.yaml").write_text(yaml.safe_dump(given))
    for stage in ("prepare", "explore"):
        run(f"seaice {stage}, ten years with ERA5", "seaice", stage, path)
    with mock.patch.object(loop, "shares", _clocked_shares):
        seaice.train(SeaIceSettings.load(path))
    for stage in ("evaluate", "forecast", "run"):
        run(f"seaice {stage}, ten years with ERA5", "seaice", stage, path)
    run("status", "status", output)


def _clocked_shares(examples: Any, batches: list, *rest: Any, shares: Any = loop.shares) -> Iterator:
    began = asked = time.perf_counter()
    waited = 0.0
    for share in shares(examples, batches, *rest):
        waited += time.perf_counter() - asked
        yield share
        asked = time.perf_counter()
    if len(rest) > 1:  # validation gives no epoch
        took = time.perf_counter() - began
        print(
            f"epoch {rest[1] + 1} of a window of {examples.window}: {took:.1f} s, {waited / took:.1%} waiting for data"
        )


if __name__ == "__main__":
    inputs = Setup(Path("build/bench").absolute(), "cpu")
    inputs.folder.mkdir(parents=True, exist_ok=True)
    run("--help", "--help")
    run("init seaice", "init", "seaice")
    seaice_commands(inputs)
    melt_commands(inputs)
