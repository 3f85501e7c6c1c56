"""A user's own forecasters, as docs/extending.md describes them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.seaice.models import load_forecaster
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.synthetic.seaice import generate_record

PAGE = (Path(__file__).parents[3] / "docs/extending.md").read_text()
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))


@pytest.mark.ray
def test_the_page_runs_as_it_stands_on_two_workers(tmp_path):
    (tmp_path / "generated").mkdir()
    generate_record((1991, 2016), coarsen=16).to_netcdf(tmp_path / "generated/siconc.nc")
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (commands,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        ["sh", "-ec", f"{commands}python open_model.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "Conv2d(4, 16" in result.stdout  # two months of ice and of the predictor
    assert len(FILES["my_model.py"].splitlines()) < 40
    assert (tmp_path / "mine/ray-logs").exists()
    scores = pd.read_csv(tmp_path / "mine/scores.csv").set_index(["metric", "lead", "forecaster"]).sort_index().value
    assert scores["rmse", 1, "my_forecaster"] < 0.8 * scores["rmse", 1, "climatology"]
    assert scores["rmse", 1, "my_forecaster"] != scores["rmse", 1, "narrow"]
    ranked = list(pd.read_csv(tmp_path / "mine/validation.csv").dropna().forecaster)
    assert ranked[0] == "my_forecaster"
    assert {"narrow", "damped_persistence"} <= set(ranked)


@pytest.fixture
def own_rule(seaice_file, tmp_path):
    path = seaice_file(forecasters=["my_rule.py:LastYear"], leads=2)
    path.with_name("my_rule.py").write_text(FILES["my_rule.py"])
    return path


def test_a_rule_is_scored_with_an_interval_and_fitted_again_once_edited(own_rule):
    def hindcast():
        seaice.run(SeaIceSettings.load(own_rule))
        return xr.load_dataset(own_rule.parent / "out/hindcasts/last_year.nc").sel(lead=1)

    first, extent = hindcast(), xr.open_zarr(own_rule.parent / "out/cube.zarr").extent.to_numpy()
    change = np.mean(extent[12:72] - extent[:60])
    np.testing.assert_allclose(first.extent, extent[60:84] + change)
    assert (first.extent_high > first.extent).all()
    own_rule.with_name("my_rule.py").write_text(FILES["my_rule.py"].replace(".mean()", ".mean() + 1"))
    np.testing.assert_allclose(hindcast().extent, first.extent + 1)


def test_code_that_only_a_folder_names_is_never_run(own_rule, tmp_path):
    settings = SeaIceSettings.load(own_rule)
    seaice.prepare(settings)
    folder, code = seaice.train(settings)[0], tmp_path / "theirs.py"
    assert load_forecaster(folder, settings.forecasters[0].kind).window == 12
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n" + FILES["my_rule.py"])
    recipe = json.loads((folder / "settings.json").read_text())
    (folder / "settings.json").write_text(json.dumps(recipe | {"kind": f"{code}:LastYear"}))
    with pytest.raises(InputError, match="If you trust that code"):
        load_forecaster(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class LastYear", "class Other", "has no forecaster class called LastYear"),
        ("def predict", "def forecast_it", "lacks the method predict"),
        ("import numpy as np", "import numpie", "No module named 'numpie'"),
        ("np.array(a_year_ago)", "a_year_ago[0]", "predicts extent of shape ()"),
    ],
)
def test_a_mistake_in_a_class_is_named(own_rule, ice, old, new, message):
    own_rule.with_name("my_rule.py").write_text(FILES["my_rule.py"].replace(old, new))
    status, _, error = ice("seaice", "run", own_rule)
    assert status == 2
    assert message in error
