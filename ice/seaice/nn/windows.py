"""Training examples: windows of months, put together when they are asked for and never stored."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Cells = tuple[slice, slice] | tuple[()]
Reader = Callable[[int], Tensor]
# A (y, x, channel) for each month of each window. As lists, they are not copied, and windows can share a month.
Months = Sequence[Sequence[Tensor]] | Tensor


def cache_budget(device: torch.device, cpu_bytes: float) -> float:
    """Give the bytes that cached months may take. On a GPU, which four fits may share, that is a sixth of it."""
    return torch.cuda.get_device_properties(device).total_memory / 6 if device.type == "cuda" else cpu_bytes


def cached_months(
    readers: Sequence[tuple[Callable[[int], np.ndarray], torch.dtype]],
    sample: int,
    device: torch.device,
    cpu_bytes: float,
) -> list[Reader]:
    """Wrap readers of months so that they give tensors on `device`, and keep the latest up to a fixed size.

    `sample` is any month that all readers can read.
    """
    capacity = int(cache_budget(device, cpu_bytes) / sum(read(sample).size * dtype.itemsize for read, dtype in readers))

    def cached(read: Callable[[int], np.ndarray], dtype: torch.dtype) -> Reader:
        return functools.lru_cache(maxsize=capacity)(lambda month: torch.from_numpy(read(month)).to(device, dtype))

    return [cached(*reader) for reader in readers]


@dataclass(frozen=True)
class Windows:
    """One example for each start: the `window` months that end with it, and the `leads` months after it."""

    inputs: Reader
    targets: Reader
    starts: Sequence[int]
    allowed: Collection[int]  # any other month is never read as a target
    window: int
    leads: int

    def __len__(self) -> int:
        return len(self.starts)

    def future(self, start: int, cells: Cells = ()) -> Tensor:
        """Read the targets after `start` as (lead, ...), with NaN for a month that is not allowed."""
        months = range(start + 1, start + self.leads + 1)
        known = {month: self.targets(month)[cells] for month in months if month in self.allowed}
        like = next(iter(known.values()))
        return torch.stack([known[month] if month in known else torch.full_like(like, torch.nan) for month in months])

    def read(self, indices: Sequence[int], epoch: int) -> tuple[Months, Tensor, Tensor, Tensor]:
        """Read the arguments of `PaperLoss`. A target holds its ocean cells, its extent and its calendar month."""
        starts = [self.starts[index] for index in indices]
        targets = torch.stack([self.future(start) for start in starts])
        return (
            windows_ending(self.inputs, starts, self.window),
            targets[..., :-2],
            targets[..., -2],
            targets[..., -1].nan_to_num().long(),
        )


def windows_ending(inputs: Reader, starts: Sequence[int], window: int) -> Months:
    """Gather the `window` months that end with each start. A GPU gets them as one tensor, which a graph can take."""
    windows = [[inputs(start + lag) for lag in range(1 - window, 1)] for start in starts]
    return stacked(windows) if windows[0][0].is_cuda else windows


def stacked(windows: Months) -> Tensor:
    """Return the windows as one tensor over (window, month, y, x, channel)."""
    if isinstance(windows, Tensor):
        return windows
    return torch.stack([month for window in windows for month in window]).unflatten(0, (len(windows), -1))


def as_batch(maps: Sequence[Tensor]) -> Tensor:
    """Stack maps along a new first axis, without a copy if there is only one."""
    return torch.stack(list(maps)) if len(maps) > 1 else maps[0][None]


def usable_starts(complete: Collection[int], targets: Collection[int], window: int, leads: int) -> list[int]:
    """List the months that end a window with no gap and have at least one of `targets` within reach."""
    return [
        start
        for start in sorted(complete)
        if all(start - lag in complete for lag in range(window))
        and any(start + lead in targets for lead in range(1, leads + 1))
    ]
