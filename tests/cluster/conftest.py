"""Tests on the real two-node Slurm that tools/test-slurm starts. All are in float32, on generated data."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from safetensors.torch import load_file

from ice.core.runs import Run
from ice.hpc import slurm
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages import melt, seaice
from ice.synthetic.cmip import Model
from ice.synthetic.seaice import generate_record

SBATCH = Path(__file__).parents[2] / "slurm/ice.sbatch"
NETWORK = "multitask_convlstm"
WEIGHT_TOLERANCE = 2e-5  # training moves weights by 0.01 or more, and sums in another order differ in the last bit


def until(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


@dataclass
class Job:
    number: str
    output: Path

    @property
    def log(self):
        return "".join(path.read_text() for path in self.output.parent.rglob(f"*-{self.number}.*"))

    def field(self, name):
        return slurm.field(name, "job", self.number)

    def says(self, pattern):
        until(lambda: re.search(pattern, self.log) or not slurm.queued([self.number]))
        assert re.search(pattern, self.log), self.log
        return self

    def processes(self, node=None, title=""):
        """Those under the job's steps, and any orphan that works in its folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                line = [process, *process.parents()]
                steps = [" ".join(one.cmdline()) for one in line[1:] if one.name() == "slurmstepd"]
                orphan = not steps and psutil.Process() not in line and process.cwd() == str(self.output.parent)
                if (orphan or f"[{self.number}." in str(steps)) and title in " ".join(process.cmdline()):
                    supervisors = [one for one in line if "ice.hpc.ray.node" in one.cmdline() and one.name() != "srun"]
                    if node in (None, supervisors[0].environ()["SLURMD_NODENAME"] if supervisors else "n1"):
                        found.append(process)
        return found

    @contextmanager
    def held(self, after="epoch 1 of", title="RayTrainWorker"):
        """Freeze the workers in the middle of their work, so that a slow fault cannot come too late."""
        workers = until(lambda: after in self.log and self.processes(title=title))
        for worker in workers:
            worker.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.send_signal(signal.SIGCONT)

    def ends(self, state="COMPLETED"):
        """Wait for the end, after which nothing of the job may be running."""
        until(lambda: not slurm.queued([self.number]), 900)
        assert self.field("JobState") == state, self.log
        until(lambda: not self.processes(), 5)
        assert "Traceback" not in self.log, self.log
        return self


@pytest.fixture(scope="session")
def alone(tmp_path_factory):
    """A folder with the inputs and settings of both jobs, and the results of one process."""
    assert "ICE_TEST_SLURM" in os.environ, "run these through `make test-cluster`"
    folder = tmp_path_factory.mktemp("alone")
    generate_record((2001, 2008), coarsen=8).to_netcdf(folder / "siconc.nc")
    for number, name in enumerate("ABC"):
        model = Model(name, 1 + number / 4, rows=9 + number)
        runs = [Run(name, scenario, f"r{n}i1p1f1") for scenario in ("historical", "ssp126", "ssp585") for n in (1, 2)]
        for run in runs:
            model.write(folder / "CMIP6", run, "tas")
    model.target(runs).to_csv(folder / "melt.csv", index=False)
    settings = {
        "seaice": {
            "data": {"concentration": str(folder / "siconc.nc")},
            "split": {"train": [2001, 2005], "validation": [2006, 2006], "test": [2007, 2008]},
            "forecasters": [NETWORK],
            "training": {"epochs": 3, "batch_size": 7, "precision": "float32", "checkpoint_seconds": 0},
            "forecast": {"refit": False},
        },
        "melt": {
            "training": {"fields": str(folder / "CMIP6"), "target": str(folder / "melt.csv"), "penalties": [0.01]},
            "ensemble": {"fields": str(folder / "CMIP6")},
            "predictors": ["tas"],
        },
    }
    for kind, stages, reader in (("seaice", seaice, SeaIceSettings), ("melt", melt, MeltSettings)):
        (folder / f"{kind}.yaml").write_text(yaml.safe_dump({"output": kind, **settings[kind]}))
        stages.run(reader.load(folder / f"{kind}.yaml", ["workers=1"]))
    return folder


@pytest.fixture(scope="session")
def new_cluster(alone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        yield lambda root: Cluster(alone, root)


@pytest.fixture
def cluster(new_cluster, tmp_path):
    yield new_cluster(tmp_path)
    slurm.call("scancel", "--me")
    until(lambda: not slurm.call("squeue", "--noheader"))
    for node in ("n1", "n2"):
        subprocess.run(["scontrol", "update", f"nodename={node}", "state=resume"], capture_output=True)
    until(lambda: slurm.call("sinfo", "--noheader", "--partition=debug", "--format=%D %t").strip() == "2 idle")


@dataclass
class Cluster:
    alone: Path
    root: Path

    Job = Job
    until = staticmethod(until)

    def folder(self, name="job"):
        """A new folder with both settings files."""
        (folder := self.root / name).mkdir(exist_ok=True)
        for kind in ("seaice", "melt"):
            shutil.copy(self.alone / f"{kind}.yaml", folder)
        return folder

    def sbatch(self, options, command, name="job"):
        """`sbatch OPTIONS slurm/ice.sbatch JOB STAGE SETTINGS [key=value ...]`, with the stages before it done."""
        folder, (kind, stage, *changes) = self.folder(name), command.split()
        if (kind, stage) == ("seaice", "train") and not (folder / kind).exists():
            seaice.prepare(SeaIceSettings.load(folder / "seaice.yaml"))
        arguments = [*options.split(), str(SBATCH), kind, stage, f"{kind}.yaml", *changes]
        return Job(slurm.call("sbatch", "--parsable", f"--chdir={folder}", *arguments).strip(), folder / kind)

    @staticmethod
    def weights(output):
        return load_file(output / f"models/{NETWORK}/weights.safetensors")

    def assert_same_weights(self, output):
        """As one process."""
        weights, expected = self.weights(output), self.weights(self.alone / "seaice")
        assert expected["map.weight"].abs().max() > 100 * WEIGHT_TOLERANCE
        print("largest difference:", max(float((weights[name] - expected[name]).abs().max()) for name in expected))
        torch.testing.assert_close(weights, expected, rtol=0, atol=WEIGHT_TOLERANCE)

    def lose(self, job, node):
        """As in a power cut: its processes fall silent, and get no chance to save."""
        doomed = job.processes(node)
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        slurm.call("scontrol", "update", f"nodename={node}", "state=down", "reason=test")
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
