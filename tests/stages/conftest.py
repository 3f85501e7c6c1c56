import shutil

import pytest
import yaml

from ice.core.runs import Run
from ice.melt.settings import MeltSettings
from ice.stages import melt
from ice.synthetic.cmip import VARIABLES, Model


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder in which all five predictors' networks are trained on one generated model."""
    folder, teacher = tmp_path_factory.mktemp("trained"), Model("Teacher", 1.6, rows=9)
    runs = [
        Run("Teacher", experiment, member)
        for experiment in ("historical", "ssp585")
        for member in ("r1i1p1f1", "r2i1p1f1")
    ]
    for run in runs:
        for variable in VARIABLES:
            teacher.write(folder / "training", run, variable)
    teacher.target(runs).to_csv(folder / "melt.csv", index=False)
    settings = {
        "output": "out",
        "workers": 1,
        "training": {"fields": "training", "target": "melt.csv", "networks": 2, "penalties": [1e-4, 0.01]},
        "ensemble": {"fields": "training"},
        "predictors": ["tas", "zg500", "clt", "radiation", "prsn"],
    }
    (folder / "melt.yaml").write_text(yaml.safe_dump(settings))
    melt.train(MeltSettings.load(folder / "melt.yaml"))
    return folder


@pytest.fixture
def melt_file(tmp_path, trained):
    """A settings file that projects `archive/` beside it through copies of the trained networks."""
    shutil.copytree(trained / "out/models", tmp_path / "out/models")
    (tmp_path / "melt.yaml").write_text("output: out\nworkers: 1\nensemble: {fields: archive}\npredictors: tas\n")
    return tmp_path / "melt.yaml"
