"""The multi-task CNN and ConvLSTM of Kim et al. (2021), section 4.4.1, and their loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ice.seaice.convlstm import ConvLSTM

KERNEL = 5
POOL = 4


@dataclass(frozen=True)
class Shape:
    """The sizes that fix a network's weights."""

    window: int
    rows: int
    columns: int
    channels: int
    leads: int
    cells: int  # of ocean: outputs for land would never get a gradient, so there are none


class MonthsAsChannels(nn.Conv2d):
    """A padded convolution from (batch, time, y, x, channel) to (batch, filter, y, x)."""

    def __init__(self, shape: Shape, filters: int) -> None:
        super().__init__(shape.window * shape.channels, filters, KERNEL, padding=KERNEL // 2)

    def forward(self, windows: Tensor) -> Tensor:
        return super().forward(windows.permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2))


class MultiTask(nn.Module):
    """One root, and a branch each for the map and the extent. All values in and out are scaled."""

    def __init__(self, first: nn.Module, filters: int, shape: Shape) -> None:
        super().__init__()
        self.leads = shape.leads
        layers, size = [first], (shape.rows, shape.columns)
        for before, after in ((filters, 128), (128, 32)):
            size = (max(1, size[0] // POOL), max(1, size[1] // POOL))
            padding = 0 if min(size) >= 2 * KERNEL else KERNEL // 2  # a small test grid would vanish
            # Pooling before ReLU gives the same values for a sixteenth of the work.
            layers += [nn.MaxPool2d(POOL), nn.ReLU(), nn.Conv2d(before, after, KERNEL, padding=padding)]
            size = (size[0] + 2 * padding - KERNEL + 1, size[1] + 2 * padding - KERNEL + 1)
        self.convolutions = nn.Sequential(*layers, nn.ReLU(), nn.Flatten())
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dense = nn.Sequential(nn.Linear(32 * size[0] * size[1], 256), nn.ReLU())
        self.map = _starting_at_zero(nn.Linear(256, shape.leads * shape.cells))
        self.extent = nn.Sequential(
            *(nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, 8), nn.ReLU()),
            _starting_at_zero(nn.Linear(8, shape.leads)),
        )

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, time, y, x, channel) to (batch, lead, cell) and (batch, lead).

        The convolutions run in the precision of `windows`. The dense layers stay in float32: at these
        batch sizes, converting their weights would cost more than multiplying by them.
        """
        with torch.autocast(windows.device.type, torch.bfloat16, enabled=windows.dtype == torch.bfloat16):
            features = self.convolutions(windows)
        root = self.dense(features.float())
        return self.map(root).unflatten(1, (self.leads, -1)), self.extent(root)


def _starting_at_zero(layer: nn.Linear) -> nn.Linear:
    """An untrained network then forecasts the training mean, as does a cell that was never observed."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def build_network(name: str, shape: Shape, seed: int) -> MultiTask:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        recurrent = name == "multitask_convlstm"
        first = ConvLSTM(shape.channels, 8, KERNEL) if recurrent else MonthsAsChannels(shape, 8)
        return MultiTask(first, 8, shape)


class MultiTaskLoss(nn.Module):
    """Each example's masked map RMSE in percent plus its squared extent error in million km² (section 4.1).

    A target that is NaN is left out: the pole hole, a gap, a month outside the split.
    """

    def __init__(self, network: MultiTask, map_scale: float, extent_scale: float) -> None:
        super().__init__()
        self.network, self.map_scale, self.extent_scale = network, map_scale, extent_scale

    def forward(self, windows: Tensor, maps: Tensor, extents: Tensor) -> Tensor:
        forecast_maps, forecast_extents = self.network(windows)
        map_error = (_masked_square(forecast_maps, maps) + 1e-12).sqrt()  # the root has no slope at zero
        return self.map_scale * map_error + self.extent_scale**2 * _masked_square(forecast_extents, extents)


def _masked_square(forecast: Tensor, target: Tensor) -> Tensor:
    known = ~target.isnan()
    error = torch.where(known, forecast - target, 0.0)
    return error.square().flatten(1).sum(1) / known.flatten(1).sum(1).clamp(min=1)
