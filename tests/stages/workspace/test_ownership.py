import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from ice.core.errors import InputError
from ice.core.store import Store
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.stages.workspace import claimed, ownership

# Owns a folder as a job on another node would, whose flock this node does not see.
OWNER = """
import fcntl, pathlib, socket, sys
fcntl.flock = lambda *arguments: None
socket.gethostname = lambda name=sys.argv[2]: name
from ice.core.store import Store
from ice.stages.workspace.ownership import owned
with owned(Store(pathlib.Path(sys.argv[1]))):
    print("owned", flush=True)
    sys.stdin.read()
"""


@contextmanager
def other_job(output, node):
    command = [sys.executable, "-c", OWNER, output, node]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "owned\n"
        yield process


@pytest.fixture
def settings(tmp_path):
    return SeaIceSettings(output=tmp_path / "out", data={"concentration": tmp_path / "siconc.nc"})


@pytest.mark.parametrize("node", [ownership.Owner.this_process().node, "elsewhere"], ids=["this node", "another"])
def test_a_job_whose_lock_is_not_seen_keeps_its_folder_until_it_is_killed(settings, monkeypatch, node):
    store = Store(settings.output)
    with other_job(settings.output, node) as process:
        store.drafts.mkdir()
        (store.drafts / "checkpoint").touch()
        with pytest.raises(InputError, match="in use by another ice job"), claimed(settings):
            pass
        assert (store.drafts / "checkpoint").exists()
        assert ownership.is_in_use(store)
        process.kill()
    if node == "elsewhere":
        monkeypatch.setattr(ownership, "LEASE_SECONDS", 1)
    with claimed(settings):
        assert not (store.drafts / "checkpoint").exists()
    assert not ownership.is_in_use(store)


def test_a_requeued_job_knows_that_its_earlier_self_is_dead(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    earlier = ownership.Owner.this_process().model_copy(update={"node": "elsewhere"})
    assert not earlier.is_known_dead()
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert earlier.is_known_dead()
    monkeypatch.setenv("SLURM_JOB_ID", "8")
    assert not earlier.is_known_dead()


@pytest.mark.parametrize("name", ["scores.csv", "forecasts", "cube.zarr/siconc.nc"])
def test_an_input_where_results_go_is_refused(tmp_path, name):
    settings = SeaIceSettings(output=tmp_path, data={"concentration": tmp_path / name})
    with pytest.raises(InputError, match="is an input, and ice writes its results there"):
        seaice.prepare(settings)
    assert list(tmp_path.iterdir()) == []


def test_the_data_folder_can_be_the_output(tmp_path, generated_record):
    generated_record.to_netcdf(tmp_path / "siconc.nc")
    split = {"train": [2001, 2005], "validation": [2006, 2006], "test": [2007, 2008]}
    settings = SeaIceSettings(output=tmp_path, data={"concentration": tmp_path}, split=split, forecasters=["trend"])
    seaice.prepare(settings)
    seaice.train(settings)
    seaice.prepare(settings)
    assert (tmp_path / "ice.log").read_text().endswith("cube.zarr is up to date\n")


def test_a_link_to_another_disk_is_named(settings):
    with claimed(settings), tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        if Path(elsewhere).stat().st_dev == settings.output.stat().st_dev:
            pytest.skip("needs a second disk")
        (settings.output / "parts").symlink_to(elsewhere)
        with pytest.raises(InputError, match="parts: is on another disk"):
            seaice.prepare(settings)
