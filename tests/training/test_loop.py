import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from ice.core.errors import InputError
from ice.training.batches import shuffled
from ice.training.checkpoint import Paused
from ice.training.group import Alone
from ice.training.loop import Schedule, fit, mean_loss

SCHEDULE = Schedule(epochs=4, batch_size=4, learning_rate=0.05, patience=9, seed=1, checkpoint_seconds=0)
CPU = Alone(device=torch.device("cpu"))


class Line(torch.nn.Module):
    def __init__(self, stop_at=None):
        super().__init__()
        self.weight, self.steps, self.stop_at = torch.nn.Parameter(torch.zeros(3)), 0, stop_at

    def forward(self, x, y):
        self.steps += self.training
        if self.steps == self.stop_at:
            raise KeyboardInterrupt
        return (x @ self.weight - y) ** 2


class Points:
    def __init__(self, count, slope=1.0):
        self.x = torch.randn(count, 3, generator=torch.Generator().manual_seed(count))
        self.y = slope * self.x @ torch.tensor([1.0, -2, 3])

    def __len__(self):
        return len(self.y)

    def read(self, indices, epoch):
        return self.x[indices], self.y[indices]


@pytest.mark.parametrize("stop_at", [2, 4, 8])
def test_interrupted_and_resumed_equals_uninterrupted(tmp_path, stop_at):
    data, whole, resumed = (Points(11), Points(5)), Line(), Line()
    history = fit(whole, *data, SCHEDULE, CPU)
    with pytest.raises(KeyboardInterrupt):
        fit(Line(stop_at), *data, SCHEDULE, CPU, tmp_path / "state")
    assert fit(resumed, *data, SCHEDULE, CPU, tmp_path / "state") == history
    assert resumed.steps == 12 - (stop_at - 1)
    assert torch.equal(resumed.weight, whole.weight)


def test_asked_to_stop_it_saves_though_no_checkpoint_is_due(tmp_path):
    data, whole, first, resumed = (Points(11), Points(5)), Line(), Line(), Line()
    rarely = replace(SCHEDULE, epochs=40, patience=40, checkpoint_seconds=1e9)
    with pytest.raises(Paused):
        fit(first, *data, rarely, Alone(device=CPU.device, asked_to_stop=lambda: first.steps > 4), tmp_path / "state")
    assert fit(resumed, *data, rarely, CPU, tmp_path / "state") == fit(whole, *data, rarely, CPU)
    assert first.steps + resumed.steps == 120 > resumed.steps


@pytest.mark.parametrize("count", [1, 24, 29])
def test_paired_examples_each_come_once(count):
    order = shuffled(count, 4, [0, 1])
    assert sorted(order) == list(range(count))
    assert ((order[1:24:2] - order[: 24 if count > 1 else 0 : 2]) % count == 4).all()


def test_training_stops_early_and_keeps_the_best_epoch():
    model, validation = Line(), Points(50, slope=0.2)
    history = fit(model, Points(40), validation, replace(SCHEDULE, epochs=50, patience=3), CPU)
    losses = [loss for _, loss in history]
    assert len(losses) == losses.index(min(losses)) + 1 + 3
    assert mean_loss(model, validation, 7, CPU) == pytest.approx(min(losses))


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="diverged"):
        fit(Line(), Points(8), Points(5), replace(SCHEDULE, learning_rate=1e30), CPU)


def test_the_loop_and_networks_import_with_only_pytorch_and_numpy():
    absent = ["ray", "netCDF4", "xarray", "dask", "pandas", "pydantic", "scipy", "yaml", "safetensors"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import ice.training.loop, ice.seaice.nn.windows"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
