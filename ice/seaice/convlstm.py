"""The ConvLSTM layer: equations 4.2 to 4.6 of Kim et al. (2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.training.tuning import fused

FUSE_FROM_CELLS = 2**15  # on a smaller map, or for a few forecasts, compiling takes longer than it saves


def cell(gates: Tensor, memory: Tensor, peepholes: Tensor | None) -> tuple[Tensor, Tensor]:
    """The new hidden state and memory, from the four gates' sums side by side on the last axis."""
    admit, forget, candidate, emit = gates.to(memory.dtype).chunk(4, dim=-1)
    if peepholes is not None:
        admit, forget = admit + peepholes[0] * memory, forget + peepholes[1] * memory
    memory = forget.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
    if peepholes is not None:
        emit = emit + peepholes[2] * memory
    return (emit.sigmoid() * memory.tanh()).to(gates.dtype), memory


class ConvLSTM(nn.Module):
    """Maps (batch, time, y, x, channel) to the last hidden state, (batch, filter, y, x).

    The equations' eight convolutions are one, from input and hidden state together to all four gates,
    and the arithmetic after it is one compiled kernel. The memory is never held below float32. Eight filters
    fill vector and matrix units poorly, so an even grid is worked in squares of four cells, which is exact.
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
        batch, _, rows, columns, _ = windows.shape
        worth_fusing = self.training and rows * columns >= self.fuse_from
        step = fused(cell, windows.device.type) if worth_fusing else cell

        block = self.block if rows % 2 == columns % 2 == 0 else 1
        windows = _in_blocks(windows, block)
        weight = _for_blocks(self.gates.weight) if block > 1 else self.gates.weight
        bias = self.gates.get_parameter("bias").repeat_interleave(block**2).to(windows.dtype)
        peepholes = None if self.peepholes is None else self.peepholes.repeat_interleave(block**2, -1)

        # Reduced-precision kernels take channels in groups, so fill the last group with zeros.
        spare = -weight.shape[1] % (8 if windows.is_cuda else 2)
        weight = functional.pad(weight, (0, 0, 0, 0, 0, spare)).to(windows.dtype, memory_format=torch.channels_last)
        zeros = windows.new_zeros(batch, *windows.shape[2:4], spare)

        hidden = windows.new_zeros(batch, *windows.shape[2:4], self.filters * block**2)
        memory = torch.zeros_like(hidden, dtype=self.gates.weight.dtype)
        for month in windows.unbind(1):
            both = torch.cat([month, hidden, zeros], dim=-1).permute(0, 3, 1, 2)  # (batch, channel, y, x)
            gates = functional.conv2d(both, weight, bias, padding=weight.shape[-1] // 2)
            hidden, memory = step(gates.permute(0, 2, 3, 1), memory, peepholes)
        return functional.pixel_shuffle(hidden.permute(0, 3, 1, 2), block).contiguous(memory_format=torch.channels_last)


def _in_blocks(windows: Tensor, block: int) -> Tensor:
    """Each square of `block` by `block` cells becomes one cell, with all of their channels."""
    squares = windows.unflatten(3, (-1, block)).unflatten(2, (-1, block))  # (batch, time, Y, y, X, x, channel)
    return squares.permute(0, 1, 2, 4, 6, 3, 5).flatten(4)


def _for_blocks(weight: Tensor) -> Tensor:
    """A 5 by 5 kernel as the 3 by 3 one that does the same to squares of 2 by 2 cells."""
    shifted = [functional.pad(weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
    return functional.pixel_unshuffle(torch.stack(shifted, 1), 2).flatten(0, 1)
