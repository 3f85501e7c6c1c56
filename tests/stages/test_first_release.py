"""An output folder of the first release, commit 857d8c6, goes on working. So does that commit's docs/python.md.

first_release.tar.xz holds what that commit wrote when it ran both jobs on generated data, laid out as by `ice demo`,
and its python.md. The pages and figures were emptied to save room. It must never be written again.
"""

import re
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.store import FORMAT
from ice.melt.emulator import Emulator
from ice.melt.settings import MeltSettings
from ice.seaice.cube import open_cube
from ice.seaice.models import load_forecaster
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages import melt, seaice
from ice.stages.status import status


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("first_release.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_its_cube_and_models_open_and_give_what_they_gave():
    record = Record(open_cube(Path("seaice/cube.zarr")))
    np.testing.assert_array_equal(record.cube.siconc, xr.load_dataset("generated/siconc.nc").siconc)
    for name in ("multitask_cnn", "damped_persistence"):
        ours = load_forecaster(f"seaice/models/{name}").forecast(record, record.last)
        stored = xr.load_dataset(f"seaice/forecasts/{name}-2017-01.nc")
        np.testing.assert_allclose(ours.siconc.where(stored.siconc.notnull().values), stored.siconc, atol=1e-3)
        np.testing.assert_allclose(ours.extent, stored.extent, atol=1e-3)
    assert len(Emulator.load(Path("melt/models/tas")).samples) == 126
    assert "forecast   done" in status("seaice")
    assert "report     done" in status("melt")


def test_its_sea_ice_results_are_made_again_by_the_last_stages_alone():
    settings = SeaIceSettings.load("seaice.yaml")
    assert [xr.load_dataset(path).ice_format for path in seaice.forecast(settings)] == [FORMAT] * 2
    before = pd.read_csv("seaice/scores.csv")
    after = seaice.evaluate(settings)
    rmse = [table.set_index(["forecaster", "metric"]).value["persistence", "rmse"] for table in (before, after)]
    assert rmse[0] == pytest.approx(rmse[1], rel=1e-4)
    assert "multitask_cnn" in Path("seaice/report.html").read_text()


@pytest.mark.parametrize("changes", [[], ["training="]], ids=["with training", "with its networks as they are"])
def test_its_melt_results_are_made_again_by_the_report_alone(changes):
    summary, _ = melt.report(MeltSettings.load("melt.yaml", changes))
    assert "ssp585" in set(summary.experiment)
    assert xr.load_dataset("melt/projections.nc").ice_format == FORMAT
    assert "report-files/" in Path("melt/report.html").read_text()


def test_its_python_examples_run_unchanged():
    names = {}
    examples = re.findall(r"```python\n(.*?)```", Path("python.md").read_text(), re.DOTALL)
    assert len(examples) == 3
    for example in examples:
        exec(example, names)
    assert "multitask_cnn" in set(names["scores"].forecaster)
    assert "ssp585" in set(names["summary"].experiment)
