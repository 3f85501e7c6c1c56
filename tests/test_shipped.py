"""The files that come with the source."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from ice.hpc.slurm.script import batch_script
from ice.hpc.slurm.site import Site
from ice.melt.emulator import Emulator
from ice.stages import seaice, submit
from ice.stages.pipeline import load_settings
from ice.stages.starting_points import starting_point
from tools.settings_reference import reference

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*")), ids=lambda path: path.name)
def test_settings_load(path):
    assert load_settings(path, []).output.name == path.stem


@pytest.mark.parametrize("site", sorted(ROOT.glob("slurm/*.yaml")), ids=lambda path: path.name)
@pytest.mark.parametrize("job", sorted(ROOT.glob("jobs/*")), ids=lambda path: path.name)
def test_each_pipeline_passes_its_checks_at_each_site(job, site, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(submit, "check_present", lambda inputs: None)  # the data do not come with the source
    assert {"evaluate", "report"} & set(submit.Submission.of(job.stem, site.stem).scripts)


def test_the_batch_script_is_what_ice_writes():
    assert (ROOT / "slurm/ice.sbatch").read_text() == starting_point("sbatch") == batch_script("ice", None, Site())


def test_the_settings_reference_is_up_to_date():
    assert (ROOT / "docs/settings.md").read_text() == reference(), "run `make docs`"


@pytest.mark.parametrize("saved", ["format1", "format2"])
def test_models_of_each_format_give_the_same_forecasts(saved, tmp_path):
    """These folders were written by tools/save_fixture.py from generated data. They must never be written again."""
    shutil.copytree(ROOT / "tests" / saved, tmp_path, dirs_exist_ok=True)
    settings = load_settings(tmp_path / "settings.yaml", [])
    seaice.prepare(settings)
    for path in seaice.forecast(settings):
        ours, expected = (xr.load_dataset(folder / path.name) for folder in (path.parent, tmp_path / "expected"))
        for name in expected.keys() & {"siconc", "siconc_raw", "probability"}:  # they left the pole hole blank
            ours[name] = ours[name].where(expected[name].notnull())
        xr.testing.assert_allclose(ours[list(expected)], expected, atol=1e-3)

    summers = xr.load_dataset(tmp_path / "expected/melt.nc")
    np.testing.assert_allclose(Emulator.load(tmp_path / "melt/tas").predict(summers.tas), summers.melt, rtol=1e-6)
