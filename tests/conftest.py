import os
import sys
from pathlib import Path

import pytest
import yaml

from ice import cli
from ice.hpc.ray.launcher import cluster
from ice.synthetic.seaice import generate_record


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ICE_TEST_DATA")
    if not folder:
        pytest.skip("set ICE_TEST_DATA to the folder of real data")
    return Path(folder)


@pytest.fixture(scope="module")
def ray_cluster():
    with cluster(2):
        yield


@pytest.fixture(scope="session")
def generated_record():
    """Eight generated years on a 28 by 19 grid. Copy it before changing it."""
    return generate_record((2001, 2008), coarsen=16)


@pytest.fixture
def seaice_file(tmp_path, generated_record):
    """Writes a record and a settings file for it into a folder, and returns the settings file."""

    def write(folder="job", record=generated_record, **changes):
        folder = tmp_path / folder
        folder.mkdir(exist_ok=True)
        record.to_netcdf(folder / "siconc.nc")
        settings = {
            "output": "out",
            "workers": 1,
            "data": {"concentration": "siconc.nc"},
            "split": {"train": [2001, 2005], "validation": [2006, 2006], "test": [2007, 2008]},
            "forecasters": ["multitask_cnn"],
            "training": {"epochs": 2, "batch_size": 8, "precision": "float32"},
        }
        (folder / "settings.yaml").write_text(yaml.safe_dump(settings | changes))
        return folder / "settings.yaml"

    return write


@pytest.fixture
def ice(monkeypatch, capsys):
    """Runs the command line in this process, and returns its status, output and error text."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ice", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run
