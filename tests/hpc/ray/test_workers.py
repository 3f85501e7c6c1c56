import os
import signal

import pytest
import torch
from safetensors.torch import load_file

from ice.core.errors import InputError
from ice.core.runtime.fanout import Failure
from ice.hpc.ray.tasks import task_pool
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("ray_cluster")]


@pytest.mark.parametrize(("name", "learned"), [("multitask_convlstm", "map.weight"), ("unet", "head.weight")])
def test_two_workers_equal_one(seaice_file, name, learned):
    """Batches of 47 give shares of 24 and 23. The ConvLSTM has 48 examples, so its last leaves one worker none."""
    results = []
    for workers in (1, 2):
        training = {"epochs": 3, "batch_size": 47, "precision": "float32"}
        path = seaice_file(f"on{workers}", workers=workers, forecasters=[name], training=training)
        settings = SeaIceSettings.load(path)
        seaice.prepare(settings)
        results.append(load_file(seaice.train(settings)[0] / "weights.safetensors"))
        assert "epoch 3 of 3" in (settings.output / "ice.log").read_text()
    assert results[0][learned].abs().max() > 1e-3
    torch.testing.assert_close(*results, rtol=0, atol=2e-5)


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
