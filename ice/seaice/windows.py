"""Training examples: windows of months, put together when they are asked for and never stored."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ice.seaice.networks import Shape

CPU_CACHE_BYTES = 2**30


class Months:
    """Scaled months as tensors on the training device, with the latest kept up to a fixed size.

    `read_inputs(month)` gives (y, x, channel). `read_targets(month)` gives (cell,) and the extent.
    """

    def __init__(
        self,
        read_inputs: Callable[[int], np.ndarray],
        read_targets: Callable[[int], tuple[np.ndarray, float]],
        shape: Shape,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.shape = shape
        on_gpu = device.type == "cuda"
        budget = torch.cuda.get_device_properties(device).total_memory // 4 if on_gpu else CPU_CACHE_BYTES
        month_bytes = shape.rows * shape.columns * shape.channels * dtype.itemsize + 4 * shape.cells
        cache = functools.lru_cache(maxsize=budget // month_bytes)

        def inputs(month: int) -> Tensor:
            return torch.from_numpy(read_inputs(month)).to(device, dtype)

        def targets(month: int) -> Tensor:
            return torch.from_numpy(np.append(*read_targets(month))).to(device, torch.float32)

        self.inputs, self.targets = cache(inputs), cache(targets)
        self.unknown = torch.full((shape.cells + 1,), torch.nan, device=device)


@dataclass(frozen=True)
class Windows:
    """One example for each start: the window that ends with it, and the months that follow it."""

    months: Months
    starts: Sequence[int]
    targets: Collection[int]  # any other month is never read as a target

    def __len__(self) -> int:
        return len(self.starts)

    def read(self, indices: Sequence[int]) -> tuple[Tensor, ...]:
        """Windows (batch, time, y, x, channel), maps (batch, lead, cell) and extents (batch, lead)."""
        shape, starts = self.months.shape, [self.starts[index] for index in indices]
        past = [start + lag for start in starts for lag in range(1 - shape.window, 1)]
        future = [start + lead for start in starts for lead in range(1, shape.leads + 1)]
        windows = torch.stack([self.months.inputs(month) for month in past])
        targets = torch.stack(
            [self.months.targets(month) if month in self.targets else self.months.unknown for month in future]
        ).unflatten(0, (len(starts), -1))
        return windows.unflatten(0, (len(starts), -1)), targets[..., :-1], targets[..., -1]


def usable_starts(observed: Collection[int], targets: Collection[int], window: int, leads: int) -> list[int]:
    """The months that end a fully observed window and have at least one of `targets` within reach."""
    return [
        start
        for start in sorted(observed)
        if all(start - lag in observed for lag in range(window))
        and any(start + lead in targets for lead in range(1, leads + 1))
    ]
