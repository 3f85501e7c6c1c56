"""The ConvLSTM layer: equations 4.2 to 4.6 of Kim et al. (2021)."""

import torch
from torch import Tensor, nn

from ice.seaice.nn.windows import Months, stacked


class ConvLSTM(nn.Module):
    """Maps windows of months to the last hidden state, (window, filter, y, x).

    One convolution, from the month and the hidden state to all four gates, holds the equations' eight. With `peephole`,
    the gates also see the cell state, which is never held below float32.
    """

    def __init__(self, channels: int, filters: int, kernel: int, peephole: bool = False) -> None:
        super().__init__()
        self.filters = filters
        self.gates = nn.Conv2d(channels + filters, 4 * filters, kernel, padding=kernel // 2)
        self.peepholes = nn.Parameter(torch.zeros(3, filters)) if peephole else None
        with torch.no_grad():  # the forget gate begins open, as in Keras
            self.gates.get_parameter("bias")[filters : 2 * filters] = 1.0

    def forward(self, windows: Months) -> Tensor:
        months = stacked(windows).permute(1, 0, 4, 2, 3)  # (month, window, channel, y, x)
        w_ci, w_cf, w_co = (0, 0, 0) if self.peepholes is None else self.peepholes[..., None, None]
        hidden = months.new_zeros(len(windows), self.filters, *months.shape[3:])
        cell = hidden.float()
        for month in months:
            i, f, g, o = self.gates(torch.cat([month, hidden], dim=1)).float().chunk(4, dim=1)
            input_gate = torch.sigmoid(i + w_ci * cell)
            forget_gate = torch.sigmoid(f + w_cf * cell)
            cell = forget_gate * cell + input_gate * torch.tanh(g)
            output_gate = torch.sigmoid(o + w_co * cell)
            hidden = (output_gate * torch.tanh(cell)).to(month.dtype)
        return hidden
