"""The paper's schedule: Adam on whole maps in small batches, keeping the best epoch on a random tenth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ice.melt.emulator.components import Inputs
from ice.melt.emulator.network import UNITS, Networks, standardised
from ice.melt.settings import Fitting
from ice.training.group import Alone
from ice.training.loop import Schedule, fit


@dataclass(frozen=True)
class _Summers:
    maps: Tensor
    melt: Tensor

    def __len__(self) -> int:
        return len(self.melt)

    def read(self, indices: Sequence[int], epoch: int) -> tuple[Tensor, ...]:
        return self.maps[list(indices)], self.melt[list(indices)]


class _PenalisedError(nn.Module):
    def __init__(self, cells: int, penalty: float, seed: int) -> None:
        super().__init__()
        self.hidden, self.output, self.penalty = nn.Linear(cells, UNITS), nn.Linear(UNITS, 1), penalty
        random = torch.Generator().manual_seed(seed)
        for layer in (self.hidden, self.output):
            nn.init.xavier_uniform_(layer.weight, generator=random)
            nn.init.constant_(layer.bias, 0.1)  # inputs are centred, so every unit starts out active

    def forward(self, maps: Tensor, melt: Tensor) -> Tensor:
        error = (self.output(self.hidden(maps).relu())[:, 0] - melt).square()
        if not self.training:
            return error
        return error + self.penalty * (self.hidden.weight.square().sum() + self.output.weight.square().sum())


def fit_by_adam(
    inputs: Inputs, rows: np.ndarray, target: np.ndarray, penalty: float, seed: int, fitting: Fitting
) -> Networks:
    """The same loss as `fit_network`. The network takes anomalies."""
    group = Alone()
    maps = torch.from_numpy(inputs.maps[rows]).to(group.device)
    mean, spread = maps.mean(0), maps.var(0, correction=0).sum().sqrt()
    maps.sub_(mean).div_(spread)
    melt = torch.from_numpy(standardised(target)).to(maps)
    watched, trained = np.split(np.random.default_rng(seed).permutation(len(rows)), [max(1, len(rows) // 10)])
    training, validation = (_Summers(maps[part], melt[part]) for part in (trained, watched))

    model = _PenalisedError(maps.shape[1], penalty, seed)
    rate = fitting.learning_rate or 0.02 / np.sqrt(maps.shape[1])
    schedule = Schedule(fitting.epochs, fitting.batch_size, float(rate), fitting.patience, seed, np.inf, decay=False)
    fit(model, training, validation, schedule, group, name="melt network")

    with torch.no_grad():
        weight = model.hidden.weight / spread
        parts = weight.T, model.hidden.bias - weight @ mean, model.output.weight, model.output.bias
        hidden, bias, output, offset = (part.detach().cpu().double().numpy() for part in parts)
    return Networks((hidden * inputs.cell_scale[:, None])[:, None], bias[None], output, offset).in_units_of(target)
