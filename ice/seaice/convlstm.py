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
    and the arithmetic after it is one compiled kernel. The memory is never held below float32.
    """

    def __init__(
        self, channels: int, filters: int, kernel: int, peephole: bool = False, fuse_from: int = FUSE_FROM_CELLS
    ) -> None:
        super().__init__()
        self.filters, self.fuse_from = filters, fuse_from
        self.gates = nn.Conv2d(channels + filters, 4 * filters, kernel, padding=kernel // 2)
        self.peepholes = nn.Parameter(torch.zeros(3, filters)) if peephole else None
        with torch.no_grad():  # begin by remembering, as Keras does
            self.gates.get_parameter("bias")[filters : 2 * filters] = 1.0

    def forward(self, windows: Tensor) -> Tensor:
        batch, _, rows, columns, _ = windows.shape
        worth_fusing = self.training and rows * columns >= self.fuse_from
        step = fused(cell, windows.device.type) if worth_fusing else cell

        # Reduced-precision kernels take channels in groups, so fill the last group with zeros.
        spare = -self.gates.in_channels % (8 if windows.is_cuda else 2)
        weight = functional.pad(self.gates.weight, (0, 0, 0, 0, 0, spare)).to(windows.dtype)
        weight = weight.contiguous(memory_format=torch.channels_last)
        bias = self.gates.get_parameter("bias").to(windows.dtype)
        zeros = windows.new_zeros(batch, rows, columns, spare)

        hidden = windows.new_zeros(batch, rows, columns, self.filters)
        memory = torch.zeros_like(hidden, dtype=self.gates.weight.dtype)
        for month in windows.unbind(1):
            both = torch.cat([month, hidden, zeros], dim=-1).permute(0, 3, 1, 2)  # (batch, channel, y, x)
            gates = functional.conv2d(both, weight, bias, padding=self.gates.padding)
            hidden, memory = step(gates.permute(0, 2, 3, 1), memory, self.peepholes)
        return hidden.permute(0, 3, 1, 2)
