"""Keep maps on the training device as the planes of one tensor, so that a batch is cut from it in one operation."""

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ice.seaice.nn.windows import cache_budget

STORED = torch.float16  # holds a fraction to 0.02 percentage points
MapReader = Callable[[int], np.ndarray | float]  # from a month to its (y, x), or to one value for every cell
Plane = tuple[MapReader, int]  # a map, named by its reader and its month


class MapCache:
    """Holds as many of a record's `count` maps as fit its budget, and always those of one batch.

    The map that has gone unused for longest gives way to a new one.
    """

    def __init__(self, shape: tuple[int, ...], device: torch.device, count: int, cpu_bytes: float) -> None:
        capacity = int(min(count, cache_budget(device, cpu_bytes) / (math.prod(shape) * STORED.itemsize)))
        self._maps = torch.empty(capacity, *shape, dtype=STORED, device=device)
        self._slots: OrderedDict[Plane, int] = OrderedDict()

    def whole(self, examples: Sequence[Sequence[Plane]]) -> Tensor:
        """Stack the maps of each example, as (example, plane, y, x)."""
        slots = self._sent(self._load(examples))
        return self._maps.index_select(0, slots.flatten()).unflatten(0, slots.shape)

    def cut(self, examples: Sequence[Sequence[Plane]], rows: np.ndarray, columns: np.ndarray) -> Tensor:
        """Stack a rectangle from the maps of each example. Its `rows` and `columns` run up or down in steps of one."""
        slots = self._load(examples)
        if self._maps.is_cuda:
            counts = [slots.shape[1], rows.shape[1], columns.shape[1]]
            plane, y, x = self._sent(np.hstack([slots, rows, columns])).split(counts, dim=1)
            return self._maps[plane[:, :, None, None], y[:, None, :, None], x[:, None, None, :]]
        maps = self._maps.numpy()  # a CPU copies slices several times as fast as it gathers cells
        crops = [maps[own, _slice(y), _slice(x)] for own, y, x in zip(slots, rows, columns, strict=True)]
        return torch.from_numpy(np.stack(crops))

    def _load(self, examples: Sequence[Sequence[Plane]]) -> np.ndarray:
        """Read the maps that are not held yet, and return each one's place in the tensor."""
        if (needed := len(examples) * len(examples[0])) > len(self._maps):
            self._maps = self._maps.new_empty(needed, *self._maps.shape[1:])
            self._slots.clear()
        return np.array([[self._slot(plane) for plane in planes] for planes in examples])

    def _slot(self, plane: Plane) -> int:
        if plane in self._slots:
            self._slots.move_to_end(plane)
            return self._slots[plane]
        read, month = plane
        values = torch.tensor(read(month))
        is_full = len(self._slots) == len(self._maps)
        slot = self._slots[plane] = self._slots.popitem(last=False)[1] if is_full else len(self._slots)
        self._maps[slot] = values.to(self._maps.device)
        return slot

    def _sent(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices).to(self._maps.device, non_blocking=True)  # so that it waits for no step


def _slice(run: np.ndarray) -> slice:
    first, last = int(run[0]), int(run[-1])
    return slice(first, last + 1) if first <= last else slice(first, last - 1 if last else None, -1)
