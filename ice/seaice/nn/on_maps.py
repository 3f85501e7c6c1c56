"""Put a user's module, which takes and gives whole maps, behind the interface of the paper's networks."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ice.core.errors import InputError
from ice.seaice.nn.windows import Months, Reader, stacked, windows_ending
from ice.training.tuning import autocast


class OnMaps(nn.Module):
    """Stacks each window for `module`, and keeps the ocean cells of what that gives."""

    ocean: Tensor

    def __init__(self, module: nn.Module, ocean: Tensor, window: int, leads: int) -> None:
        super().__init__()
        self.module, self.window, self.leads = module, window, leads
        self.register_buffer("ocean", ocean, persistent=False)

    def forward(self, windows: Months) -> tuple[Tensor, None]:
        """Map windows of (y, x, channel) months to (window, lead, cell). There is no branch for the extent."""
        batch = stacked(windows).movedim(-1, 2)
        with autocast(batch):
            maps = self.module(batch.contiguous())
        wanted = (len(batch), self.leads, *self.ocean.shape)
        if maps.shape != wanted:
            fault = f"turns a batch of shape {tuple(batch.shape)} into {tuple(maps.shape)}"
            raise InputError(type(self.module).__name__, fault, f"Make it give (batch, lead, y, x), here {wanted}")
        return maps[..., self.ocean].float(), None

    def forecasts(self, inputs: Reader, starts: Sequence[int]) -> Iterator[tuple[np.ndarray, None]]:
        """Yield the (lead, cell) from each start. They go one at a time, so that no layer can mix two of them."""
        inputs = functools.lru_cache(self.window)(inputs)
        for start in starts:
            with torch.no_grad():
                cells, _ = self.eval()(windows_ending(inputs, [start], self.window))
            yield cells[0].cpu().numpy(), None
