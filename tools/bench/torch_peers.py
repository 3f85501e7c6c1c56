"""The multi-task networks as they are usually written in PyTorch: mixed precision, channels last, fused Adam.

They have ice's output layer, which leaves out land, and its allocator settings. The rest of a gain is the kernels'.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ice.training.tuning import tune_process
from tools.bench.measure import Measured, Setup, timed
from tools.bench.problem import (
    CELLS,
    CHANNELS,
    CHECKED_STEPS,
    FORECASTS,
    LEAK,
    RATE,
    Problem,
    first_weights,
    steps_of,
    window_of,
)


class _Network(nn.Module):
    def __init__(self, recurrent: bool) -> None:
        super().__init__()
        self.first = nn.Conv2d(CHANNELS + 8, 32, 5, padding=2) if recurrent else nn.Conv2d(CHANNELS, 8, 5, padding=2)
        pooled = [nn.MaxPool2d(4), nn.ReLU()]
        self.convolutions = nn.Sequential(*pooled, nn.Conv2d(8, 128, 5), *pooled, nn.Conv2d(128, 32, 5), nn.ReLU())
        self.root, self.map = nn.Linear(10_304, 256), nn.Linear(256, CELLS)
        self.leaky = nn.LeakyReLU(LEAK)
        widths = [(256, 128), (128, 32), (32, 8)]
        self.extent = nn.Sequential(
            *(one for pair in widths for one in (nn.Linear(*pair), self.leaky)), nn.Linear(8, 1)
        )

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        months = windows.permute(1, 0, 4, 2, 3)
        with torch.autocast(windows.device.type, torch.bfloat16):
            maps = self.first(months[0]) if len(months) == 1 else self._recur(months)
            root = self.leaky(self.root(self.convolutions(maps).permute(0, 2, 3, 1).flatten(1)))
            return self.map(root).float(), self.extent(root).float()

    def _recur(self, months: Tensor) -> Tensor:
        hidden = memory = torch.zeros_like(months[0, :, :8], memory_format=torch.channels_last)
        for month in months:
            admit, forget, candidate, emit = self.first(torch.cat([month, hidden], 1)).chunk(4, 1)
            memory = forget.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
            hidden = emit.sigmoid() * memory.tanh()
        return hidden


def _model(setup: Setup, name: str, way: str) -> nn.Module:
    tune_process(torch.device(setup.device))
    model = _Network(window_of(name) > 1)
    for weights, saved in zip(model.parameters(), first_weights(setup, name), strict=True):
        weights.data = torch.from_numpy(saved)
    model.to(setup.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if way != "eager":
        model.compile(mode=way)
    return model


def train(setup: Setup, name: str, size: str, way: str) -> Measured:
    batch, problem = int(size), Problem.generated()
    model = _model(setup, name, way)
    windows, maps, extents = (torch.from_numpy(part).to(setup.device) for part in problem.batch(name, batch))
    maps = maps[:, problem.ocean]
    windows, known, maps = windows.bfloat16(), ~maps.isnan(), maps.nan_to_num()
    optimiser = torch.optim.Adam(model.parameters(), RATE, fused=True)

    def step() -> Tensor:
        forecast, extent = model(windows)
        rmse = (((forecast - maps) * known).square().sum(1) / known.sum(1)).sqrt()
        (loss := rmse.mean() + (extent - extents).square().mean()).backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    with torch.no_grad():
        forecast = model.forward(windows)[0].cpu().numpy()
    warming, losses = timed(lambda: np.array([float(step()) for _ in range(CHECKED_STEPS)]))
    steps = steps_of(name, batch, setup)
    seconds, _ = timed(lambda: float([step() for _ in range(steps)][-1]))
    answers = {"forecast": forecast, "fall in loss": losses[0] - losses[1:]}
    return Measured([seconds / steps / batch], answers, {"first steps, s": warming})


@torch.no_grad()
def hindcast(setup: Setup, way: str) -> Measured:
    problem = Problem.generated()
    model, months = _model(setup, "multitask_convlstm", way), torch.from_numpy(problem.months)

    def run() -> np.ndarray:
        windows = months.to(setup.device, torch.bfloat16).unfold(0, 12, 1).movedim(-1, 1)[:FORECASTS]
        batches = windows.split(1 if setup.device == "cpu" else 12)
        return torch.cat([model(some.contiguous())[0].clone() for some in batches]).cpu().numpy()

    (_, forecast), *later = (timed(run) for _ in range(3))
    return Measured([seconds for seconds, _ in later], {"forecast": forecast})
