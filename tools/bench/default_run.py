"""Time `ice seaice run configs/seaice-unet.yaml` from the shell, on the real record, here and in the first release.

ICE_TEST_DATA names the folder of real data. Both sides train one network. Today's also makes the live forecast from a
fit of its own, which the release did not, so that is switched off.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tools.bench.measure import Measured, Setup, timed

RELEASE = "857d8c6"
ROOT = Path(__file__).parents[2]


def ours(setup: Setup) -> Measured:
    return _run(setup, ROOT, "training.members=1", "forecast.refit=false")


def released(setup: Setup) -> Measured:
    tree = setup.fresh("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "x"], input=archive, cwd=tree, check=True)
    return _run(setup, tree)


def _run(setup: Setup, tree: Path, *overrides: str) -> Measured:
    data, output = Path(os.environ["ICE_TEST_DATA"]).absolute() / "seaice", setup.fresh("default-run")
    paths = [f"output={output}", f"data.concentration={data}/nsidc0051", f"data.extent_index={data}/index"]
    command = [sys.executable, "-m", "ice", "seaice", "run", "configs/seaice-unet.yaml", *paths, *overrides]
    environment = os.environ | {"PYTHONPATH": str(tree)}
    seconds, _ = timed(lambda: subprocess.run(command, cwd=tree, env=environment, check=True, capture_output=True))
    errors = pd.read_csv(output / "scores.csv").query("forecaster == 'unet' and metric == 'rmse'")
    notes = {f"rmse at lead {lead}": value for lead, value in zip(errors.lead, errors.value, strict=True)}
    return Measured([seconds], {"error": np.array(errors.value.mean())}, notes)
