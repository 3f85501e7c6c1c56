"""The ConvLSTM layer: equations 4.2 to 4.6 of Kim et al. (2021)."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ice.seaice.nn.kernels.blocks import Blocks, convolved
from ice.seaice.nn.windows import Months, as_batch
from ice.training.tuning import fused


def cell(
    from_input: Tensor, from_hidden: Tensor | None, memory: Tensor, peepholes: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The new hidden state and memory, from the four gates' sums side by side on the last axis."""
    gates, is_compiled = from_input, torch.compiler.is_compiling()
    if from_hidden is not None:  # uncompiled, memory is the cost, so what is not needed again is written over
        gates = from_hidden + from_input if is_compiled else from_hidden.add_(from_input)
    admit, forget, candidate, emit = (gate.to(memory.dtype, copy=True) for gate in gates.chunk(4, dim=-1))
    sigmoid: Callable[[Tensor], Tensor] = torch.sigmoid_
    tanh = _tanh
    if is_compiled and gates.dtype == torch.bfloat16 and gates.is_cpu:
        sigmoid, tanh = _rational_sigmoid, _RationalTanh.apply
    if peepholes is not None:
        admit, forget = admit + peepholes[0] * memory, forget + peepholes[1] * memory
    memory = (sigmoid(forget) * memory).addcmul_(sigmoid(admit), tanh(candidate))
    if peepholes is not None:
        emit = emit + peepholes[2] * memory
    return (sigmoid(emit) * tanh(memory)).to(from_input.dtype), memory


def _tanh(values: Tensor) -> Tensor:
    return torch.add(-1, (2 * values).sigmoid_(), alpha=2)  # a CPU takes several times as long over tanh itself


class _RationalTanh(torch.autograd.Function):
    """Lambert's continued fraction, to seven terms. It is within 1e-4, where bfloat16 rounds by 2e-3."""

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


class ConvLSTM(nn.Module):
    """Maps windows of months to the last hidden state, (window, filter, y, x).

    The equations' eight convolutions are two, from the input and from the hidden state to all four gates, and
    the arithmetic after them is one compiled kernel. The memory is never held below float32. A CPU takes one
    window at a time, which suits its cache, and convolves only once a month that several windows share.
    """

    fuse_from = 2**15  # cells; on a smaller map, or for a few forecasts, compiling takes longer than it saves

    def __init__(self, channels: int, filters: int, kernel: int, peephole: bool = False) -> None:
        super().__init__()
        self.filters = filters
        self.gates = nn.Conv2d(channels + filters, 4 * filters, kernel, padding=kernel // 2)
        self.peepholes = nn.Parameter(torch.zeros(3, filters)) if peephole else None
        with torch.no_grad():  # begin by remembering, as Keras does
            self.gates.get_parameter("bias")[filters : 2 * filters] = 1.0

    def forward(self, windows: Months) -> Tensor:
        windows = [list(window) for window in windows]
        like = windows[0][0]
        worth_fusing = torch.is_grad_enabled() and like[..., 0].numel() >= self.fuse_from
        step = fused(cell, like.device.type) if worth_fusing else cell
        blocks = Blocks.suiting(like, self.gates.kernel_size[0])
        halves = self.gates.weight.tensor_split([like.shape[-1]], dim=1)
        of_input, of_hidden = (blocks.kernel(half, parts=4).to(like.dtype) for half in halves)
        bias = blocks.each(self.gates.get_parameter("bias"), parts=4).to(like.dtype)
        peepholes = None if self.peepholes is None else blocks.each(self.peepholes)

        @functools.cache  # a tensor is known by its identity
        def from_input(*months: Tensor) -> Tensor:
            return convolved(blocks.packed(as_batch(months)), of_input, bias)

        def last_hidden(batch: list[list[Tensor]]) -> Tensor:
            first, *later = zip(*batch, strict=True)
            memory = torch.zeros((*from_input(*first).shape[:3], self.filters * blocks.cells), device=like.device)
            hidden, memory = step(from_input(*first), None, memory, peepholes)
            for months in later:
                hidden, memory = step(from_input(*months), convolved(hidden, of_hidden), memory, peepholes)
            return blocks.unpacked(hidden)

        batches = [windows] if like.is_cuda else [[window] for window in windows]
        return torch.cat([last_hidden(batch) for batch in batches]).permute(0, 3, 1, 2)
