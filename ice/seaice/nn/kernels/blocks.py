"""Convolutions with few filters, rearranged so that they fill a processor's registers. The result is the same.

A block of neighbouring cells is taken as one cell that has all of their channels, and a 5 by 5 kernel becomes
the smaller one that does the same to blocks. Maps are (batch, y, x, channel).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

FEW_CHANNELS = 8


class Blocks(NamedTuple):
    """The size of a block, in cells."""

    rows: int
    columns: int

    @classmethod
    def suiting(cls, maps: Tensor, kernel: int) -> "Blocks":
        """Choose blocks for a device. Eight filters fill half of a CPU's vector, and a quarter of a GPU's tile."""
        rows, columns = maps.shape[-3:-1]
        return cls(1 + (kernel == 5 and rows % 2 == 0 and maps.is_cuda), 1 + (kernel == 5 and columns % 2 == 0))

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def packed(self, maps: Tensor) -> Tensor:
        """Make each block one cell. Its channels are ordered by cell, so blocks of one row need no copy."""
        return maps.unflatten(-2, (-1, self.columns)).unflatten(-4, (-1, self.rows)).transpose(-4, -3).flatten(-3)

    def unpacked(self, maps: Tensor) -> Tensor:
        return maps.unflatten(-1, (self.rows, self.columns, -1)).transpose(-4, -3).flatten(-3, -2).flatten(-4, -3)

    def kernel(self, weight: Tensor, parts: int = 1) -> Tensor:
        """Rearrange a kernel for packed maps. Its filters come in equal `parts`, such as gates, each packed apart."""
        places = [(y, x) for y in range(self.rows) for x in range(self.columns)]
        shifted = torch.stack(
            [functional.pad(weight, (x, self.columns - 1 - x, y, self.rows - 1 - y)) for y, x in places]
        )
        by_part = shifted.unflatten(1, (parts, -1)).transpose(0, 1).flatten(0, 2)  # (filter, channel, y, x)
        return self.packed(by_part.permute(0, 2, 3, 1)).contiguous().permute(0, 3, 1, 2)

    def each(self, values: Tensor, parts: int = 1) -> Tensor:
        """Repeat a value of each filter, such as its bias, for each cell of a block."""
        return values.unflatten(-1, (parts, -1)).tile(self.cells).flatten(-2)


def convolved(maps: Tensor, kernel: Tensor, bias: Tensor | None = None, padded: bool = True) -> Tensor:
    """Convolve maps that have their channels last."""
    padding = [side // 2 * padded for side in kernel.shape[2:]]
    return functional.conv2d(maps.permute(0, 3, 1, 2), kernel, bias, padding=padding).permute(0, 2, 3, 1)


def in_blocks(maps: Tensor, weight: Tensor, bias: Tensor, padded: bool) -> Tensor:
    """Convolve the maps, in blocks if the kernel has few channels on either side."""
    if min(weight.shape[:2]) > FEW_CHANNELS:
        return convolved(maps, weight, bias, padded)
    blocks = Blocks.suiting(maps, weight.shape[-1])
    return blocks.unpacked(convolved(blocks.packed(maps), blocks.kernel(weight), blocks.each(bias), padded))
