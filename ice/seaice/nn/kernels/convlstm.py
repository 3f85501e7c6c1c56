"""The ConvLSTM layer, rearranged for speed."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from ice.seaice.nn.convlstm import ConvLSTM
from ice.seaice.nn.kernels.blocks import Blocks, convolved
from ice.seaice.nn.windows import Months, stacked
from ice.training.tuning import fused


class FusedConvLSTM(ConvLSTM):
    """Convolves blocks of cells, and does all the arithmetic after the convolutions in one compiled kernel.

    A CPU takes one window at a time, which suits its cache, and convolves only once a month that several windows share.
    """

    fuse_from = 2**15  # cells; on a smaller map, or for a few forecasts, compiling takes longer than it saves

    def forward(self, windows: Months) -> Tensor:
        like = windows[0][0]
        worth_fusing = torch.is_grad_enabled() and like[..., 0].numel() >= self.fuse_from
        step = fused(update, like.device.type) if worth_fusing else update

        blocks = Blocks.suiting(like, self.gates.kernel_size[0])
        halves = self.gates.weight.tensor_split([like.shape[-1]], dim=1)
        of_input, of_hidden = (blocks.kernel(half, parts=4).to(like.dtype) for half in halves)
        bias = blocks.each(self.gates.get_parameter("bias"), parts=4)
        peepholes = None if self.peepholes is None else blocks.each(self.peepholes)
        # A CPU adds the bias within the convolution. A GPU would take a pass of its own, so there the gates add it.
        early_bias, late_bias = (None, bias) if like.is_cuda else (bias.to(like.dtype), None)

        def from_input(maps: Tensor) -> Tensor:
            return convolved(blocks.packed(maps), of_input, early_bias)

        def last_hidden(from_inputs: Iterator[Tensor]) -> Tensor:
            first = next(from_inputs)
            cell = torch.zeros((*first.shape[:3], self.filters * blocks.cells), device=like.device)
            hidden, cell = step(first, None, cell, late_bias, peepholes)
            for later in from_inputs:
                hidden, cell = step(later, convolved(hidden, of_hidden), cell, late_bias, peepholes)
            return blocks.unpacked(hidden)

        if like.is_cuda:
            return last_hidden(map(from_input, stacked(windows).unbind(1))).permute(0, 3, 1, 2)
        once_a_month = functools.cache(lambda month: from_input(month[None]))  # a tensor is known by its identity
        return torch.cat([last_hidden(map(once_a_month, window)) for window in windows]).permute(0, 3, 1, 2)


def update(
    from_input: Tensor, from_hidden: Tensor | None, cell: Tensor, bias: Tensor | None, peepholes: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Compute the new hidden and cell states from the four gates' sums, which lie side by side on the last axis."""
    is_compiled = torch.compiler.is_compiling()
    gates = from_input
    if from_hidden is not None:  # uncompiled, memory is the cost, so what is not needed again is written over
        gates = from_hidden + from_input if is_compiled else from_hidden.add_(from_input)
    if bias is not None:
        gates = gates + bias
    i, f, g, o = (gate.to(cell.dtype, copy=True) for gate in gates.chunk(4, dim=-1))

    sigmoid: Callable[[Tensor], Tensor] = torch.sigmoid_
    tanh = _tanh
    if is_compiled and gates.dtype == torch.bfloat16 and gates.is_cpu:
        sigmoid, tanh = _rational_sigmoid, _RationalTanh.apply

    if peepholes is not None:
        i = i + peepholes[0] * cell
        f = f + peepholes[1] * cell
    cell = (sigmoid(f) * cell).addcmul_(sigmoid(i), tanh(g))
    if peepholes is not None:
        o = o + peepholes[2] * cell
    return (sigmoid(o) * tanh(cell)).to(from_input.dtype), cell


def _tanh(values: Tensor) -> Tensor:
    return torch.add(-1, (2 * values).sigmoid_(), alpha=2)  # a CPU takes several times as long over tanh itself


class _RationalTanh(torch.autograd.Function):
    """Computes tanh by seven terms of Lambert's fraction. It is within 1e-4, where bfloat16 rounds by 2e-3."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        x = values.clamp(-4.97, 4.97)  # where it reaches 1
        s = x * x
        result = x * (135135 + s * (17325 + s * (378 + s))) / (135135 + s * (62370 + s * (3150 + 28 * s)))
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0] * (1 - ctx.saved_tensors[0].square())


def _rational_sigmoid(values: Tensor) -> Tensor:
    return 0.5 * _RationalTanh.apply(0.5 * values) + 0.5
