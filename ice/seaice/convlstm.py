"""The ConvLSTM layer: equations 4.2 to 4.6 of Kim et al. (2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.training.tuning import fused

FUSE_FROM_CELLS = 2**15  # on a smaller map, or for a few forecasts, compiling takes longer than it saves


def cell(
    from_input: Tensor, from_hidden: Tensor | None, bias: Tensor, memory: Tensor, peepholes: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The new hidden state and memory, from the four gates' sums side by side on the last axis."""
    gates = from_input if from_hidden is None else from_input + from_hidden
    admit, forget, candidate, emit = (gates + bias).chunk(4, dim=-1)
    if peepholes is not None:
        admit, forget = admit + peepholes[0] * memory, forget + peepholes[1] * memory
    memory = forget.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
    if peepholes is not None:
        emit = emit + peepholes[2] * memory
    return (emit.sigmoid() * memory.tanh()).to(from_input.dtype), memory


class ConvLSTM(nn.Module):
    """Maps (batch, time, y, x, channel) to the last hidden state, (batch, filter, y, x).

    The equations' eight convolutions are two, from the input and from the hidden state to all four gates, and
    the arithmetic after them is one compiled kernel. The memory is never held below float32. Eight filters fill
    vector and matrix units poorly, so an even grid is worked in squares of four cells, which is exact.
    """

    def __init__(
        self, channels: int, filters: int, kernel: int, peephole: bool = False, fuse_from: int = FUSE_FROM_CELLS
    ) -> None:
        super().__init__()
        self.filters, self.fuse_from, self.block = filters, fuse_from, 2 if kernel == 5 else 1
        self.gates = nn.Conv2d(channels + filters, 4 * filters, kernel, padding=kernel // 2)
        self.peepholes = nn.Parameter(torch.zeros(3, filters)) if peephole else None
        with torch.no_grad():  # begin by remembering, as Keras does
            self.gates.get_parameter("bias")[filters : 2 * filters] = 1.0

    def forward(self, windows: Tensor) -> Tensor:
        rows, columns = windows.shape[2:4]
        worth_fusing = self.training and rows * columns >= self.fuse_from
        step = fused(cell, windows.device.type) if worth_fusing else cell

        block = self.block if rows % 2 == columns % 2 == 0 else 1
        windows = _in_blocks(windows, block)
        weight = _for_blocks(self.gates.weight) if block > 1 else self.gates.weight
        bias = self.gates.get_parameter("bias").repeat_interleave(block**2)
        peepholes = None if self.peepholes is None else self.peepholes.repeat_interleave(block**2, -1)

        of_input, of_hidden = weight.to(windows.dtype).tensor_split([windows.shape[-1]], dim=1)
        of_input = of_input.unflatten(1, (-1, block**2)).transpose(1, 2).flatten(1, 2)  # as `_in_blocks` orders it
        of_input, of_hidden = (half.contiguous(memory_format=torch.channels_last) for half in (of_input, of_hidden))

        first, *later = windows
        memory = first.new_zeros((*first.shape[:3], self.filters * block**2), dtype=bias.dtype)
        hidden, memory = step(_convolved(first, of_input), None, bias, memory, peepholes)
        for month in later:
            hidden, memory = step(_convolved(month, of_input), _convolved(hidden, of_hidden), bias, memory, peepholes)
        return functional.pixel_shuffle(hidden.permute(0, 3, 1, 2), block).contiguous(memory_format=torch.channels_last)


def _convolved(maps: Tensor, kernel: Tensor) -> Tensor:
    """(batch, y, x, channel) in and out."""
    return functional.conv2d(maps.permute(0, 3, 1, 2), kernel, padding=kernel.shape[-1] // 2).permute(0, 2, 3, 1)


def _in_blocks(windows: Tensor, block: int) -> Tensor:
    """Each square of `block` by `block` cells becomes one cell, with all of their channels."""
    squares = windows.unflatten(3, (-1, block)).unflatten(2, (-1, block))  # (batch, time, Y, y, X, x, channel)
    return squares.permute(1, 0, 2, 4, 3, 5, 6).contiguous().flatten(4)  # time first, so that each month is one piece


def _for_blocks(weight: Tensor) -> Tensor:
    """A 5 by 5 kernel as the 3 by 3 one that does the same to squares of 2 by 2 cells."""
    shifted = [functional.pad(weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
    return functional.pixel_unshuffle(torch.stack(shifted, 1), 2).flatten(0, 1)
