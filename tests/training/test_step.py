from dataclasses import replace

import pytest
import torch

from ice.training.checkpoint import Paused
from ice.training.group import Alone
from ice.training.loop import Schedule, fit
from ice.training.tuning import compute_dtype

SCHEDULE = Schedule(6, 4, 0.05, patience=9, seed=1, checkpoint_seconds=0, weight_decay=0.1, largest_gradient=1.0)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


class Line(torch.nn.Module):
    def __init__(self, dtype=torch.float32, size=1.0, capturable=False):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(3))
        self.dtype, self.size, self.capturable, self.calls = dtype, size, capturable, 0

    def forward(self, x, y):
        self.calls += 1
        return self.size * ((x.to(self.dtype) * self.weight.to(self.dtype)).sum(1).float() - y) ** 2


class Points:
    def __init__(self, device):
        self.x = torch.randn(11, 3, generator=torch.Generator().manual_seed(0)).to(device)
        self.y = self.x @ torch.tensor([1.0, -2, 3], device=device)

    def __len__(self):
        return len(self.y)

    def read(self, indices, epoch):
        return self.x[indices], self.y[indices]


def trained(model, device, schedule=SCHEDULE, checkpoint=None, **seat):
    fit(model, Points(device), None, schedule, Alone(device=torch.device(device), **seat), checkpoint)
    return model.weight.detach().cpu()


@pytest.mark.parametrize("device", DEVICES)
def test_gradients_too_small_for_float16_survive_by_scaling(device):
    exact = trained(Line(size=1e-9), device)
    assert exact.abs().min() > 0.01
    assert not trained(Line(torch.float16, 1e-9), device).any()
    scaled = trained(Line(torch.float16, 1e-9, capturable=True), device, replace(SCHEDULE, precision="float16"))
    torch.testing.assert_close(scaled, exact, rtol=0.01, atol=0)


@pytest.mark.parametrize("device", DEVICES)
def test_a_resumed_float16_training_keeps_its_loss_scale(device, tmp_path):
    """The first steps overflow and are skipped, until the scale has fallen. They must not be skipped again."""
    schedule = replace(SCHEDULE, precision="float16")
    first, resumed, whole = (Line(torch.float16, 8.0, capturable) for capturable in (False, True, True))
    with pytest.raises(Paused):
        trained(first, device, schedule, tmp_path / "state", asked_to_stop=lambda: first.calls > 5)
    assert 5 < first.calls < 18
    torch.testing.assert_close(trained(resumed, device, schedule, tmp_path / "state"), trained(whole, device, schedule))
    assert whole.weight.abs().min() > 0.01


@needs_gpu
def test_only_a_capturable_model_is_replayed_and_it_ends_with_the_same_weights():
    plain, replayed = Line(), Line(capturable=True)
    torch.testing.assert_close(trained(replayed, "cuda"), trained(plain, "cuda"))
    assert (plain.calls, replayed.calls) == (18, 6)  # two plain calls and a capture, for batches of 4 and of 3


@needs_gpu
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_replayed_training_resumes_on_either_device(device, tmp_path):
    first = Line(capturable=True)
    with pytest.raises(Paused):
        trained(first, "cuda", checkpoint=tmp_path / "state", asked_to_stop=lambda: first.calls > 3)
    resumed = trained(Line(capturable=True), device, checkpoint=tmp_path / "state")
    torch.testing.assert_close(resumed, trained(Line(), "cpu"))


@pytest.mark.parametrize(
    ("capability", "expected"), [((6, 0), torch.float32), ((7, 5), torch.float16), ((8, 0), torch.bfloat16)]
)
def test_a_gpu_computes_in_the_fastest_type_that_it_has(capability, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: capability >= (8, 0))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert compute_dtype("auto", torch.device("cuda")) == expected
