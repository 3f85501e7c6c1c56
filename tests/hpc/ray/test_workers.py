import os
import signal
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file

from ice.core.errors import InputError
from ice.core.runtime.fanout import Failure
from ice.hpc.ray.scheduler import Job
from ice.hpc.ray.tasks import task_pool
from ice.seaice.nn.kernels.convlstm import FusedConvLSTM
from ice.seaice.nn.kernels.pooling import FastPooledConv2d
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.stages.seaice import fits

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("ray_cluster")]


def trained(seaice_file, name, workers, precision):
    """Batches of 47 give shares of 24 and 23. The ConvLSTM has 48 examples, so its last leaves one worker none."""
    training = {"epochs": 3, "batch_size": 47, "precision": precision, "members": 1}
    changes = {"workers": workers, "forecasters": [name], "training": training, "forecast": {"refit": False}}
    settings = SeaIceSettings.load(seaice_file(f"on{workers}", **changes))
    seaice.prepare(settings)
    seaice.train(settings)
    log = (settings.output / "ice.log").read_text()
    assert "epoch 3 of 3" in log
    assert workers == 1 or "rank 1 has" in log
    files = sorted(settings.output.glob(f"models/{name}/*.safetensors"))
    return {f"{file.stem}.{key}": value for file in files for key, value in load_file(file).items()}


def test_two_workers_equal_one(seaice_file):
    one, two = (trained(seaice_file, "unet", workers, "float32") for workers in (1, 2))
    assert min(one[f"{file}.head.weight"].abs().max() for file in ("weights", "cellwise")) > 1e-3
    torch.testing.assert_close(one, two, rtol=0, atol=2e-5)


def test_two_workers_equal_one_in_bfloat16_with_compiled_kernels(seaice_file, monkeypatch):
    """The kernels are made to compile for this small grid, as they do by themselves for a real one."""

    def compiling_job(name, work, **options):
        def compiled(group):
            with (
                mock.patch.object(FusedConvLSTM, "fuse_from", 0),
                mock.patch.object(FastPooledConv2d, "sparse_from", 0),
            ):
                work(group)
            assert torch._dynamo.utils.counters["stats"]["unique_graphs"] > 1  # one is the probe

        return Job(name, compiled if options.get("trains") else work, **options)

    monkeypatch.setattr(fits, "Job", compiling_job)
    one, two = (trained(seaice_file, "multitask_convlstm", workers, "bfloat16") for workers in (1, 2))
    distances = {name: float((one[name] - two[name]).norm() / one[name].norm()) for name in one}
    assert max(distances.values()) < 0.01  # the last layer starts from zero, so a lost share would show there


def test_the_fan_out_retries_a_dead_worker_and_never_bad_data(tmp_path):
    def work(name):
        with (tmp_path / name).open("a") as tries:
            tries.write("x")
        if name == "bad":
            raise InputError("a.nc", "is empty", "Fill it")
        if name == "fatal" or (name == "unlucky" and (tmp_path / name).read_text() == "x"):
            os.kill(os.getpid(), signal.SIGKILL)
        return name.upper()

    names = ["good", "bad", "unlucky", "fatal"]
    with task_pool(2) as fan_out:
        outcomes = dict(fan_out(work, {name: name for name in names}))
    expected = ["GOOD", Failure("a.nc: is empty"), "UNLUCKY", Failure("its worker died 3 times")]
    assert [outcomes[name] for name in names] == expected
    assert [len((tmp_path / name).read_text()) for name in names] == [1, 1, 2, 3]
