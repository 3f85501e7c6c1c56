"""A faster form of a convolution and the max pooling after it.

Pooling 4 by 4 passes on one cell in sixteen, so the other fifteen add nothing to the weights' gradient. A CPU sums it
over the chosen cells alone. The result is the same.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ice.seaice.nn.kernels.blocks import in_blocks
from ice.seaice.nn.paper import MonthsAsChannels, PooledConv2d
from ice.training.tuning import can_fuse, fused

SPARSE_FROM_POOL = 4  # with less, a dense product is the quicker


class FastPooledConv2d(PooledConv2d):
    """Convolves blocks of cells where channels are few, and on a CPU takes its gradient from the pooled cells."""

    sparse_from = 10**6  # outputs for one example; with fewer, compiling takes longer than it saves

    def forward(self, maps: Tensor) -> Tensor:
        def convolved(weight: Tensor, bias: Tensor) -> Tensor:
            return in_blocks(maps.permute(0, 2, 3, 1), weight, bias, self.margin > 0).permute(0, 3, 1, 2)

        weight, bias = self.weight, self.get_parameter("bias")
        if self.pool == 1:
            return convolved(weight, bias)
        if not self._suits_sparse(maps):
            return functional.max_pool2d(convolved(weight, bias), self.pool)
        unpooled = convolved(weight.detach(), bias.detach())
        pooled, chosen = functional.max_pool2d(unpooled, self.pool, return_indices=True)
        return _SparseGradient.apply(pooled, weight, bias, maps.detach(), chosen, self.margin)

    def _suits_sparse(self, maps: Tensor) -> bool:
        is_large = maps[0, 0].numel() * self.out_channels >= self.sparse_from
        is_training = torch.is_grad_enabled() and maps.is_cpu
        return is_training and is_large and self.pool >= SPARSE_FROM_POOL and can_fuse("cpu")


class FastMonthsAsChannels(MonthsAsChannels, FastPooledConv2d):
    """Lays out the months as the plain layer does, and hands them to the fast convolution."""


class _SparseGradient(torch.autograd.Function):
    """Passes the pooled maps on, and gives the weights and the bias their gradient."""

    @staticmethod
    def forward(ctx: Any, pooled: Tensor, weight: Tensor, _: Tensor, maps: Tensor, chosen: Tensor, pad: int) -> Tensor:
        ctx.save_for_backward(maps, chosen)
        ctx.side, ctx.pad = weight.shape[-1], pad
        return pooled.view_as(pooled)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        maps, chosen, gradient = (one.permute(0, 2, 3, 1) for one in (*ctx.saved_tensors, *gradients))
        weighted, border = fused(_weighted_patches, "cpu", dynamic=False), (0, 0, *[ctx.pad] * 4)
        # One example at a time stays in the cache, and has one shape whatever the batch.
        parts = [
            weighted(functional.pad(one, border).contiguous(), places.contiguous(), own.contiguous(), ctx.side)
            for one, places, own in zip(maps, chosen, gradient, strict=True)
        ]
        of_weight = torch.stack(parts).sum(0).unflatten(-1, (ctx.side, -1)).permute(1, 3, 0, 2)
        return gradients[0], of_weight, gradient.sum((0, 1, 2), dtype=torch.float32), None, None, None


def _weighted_patches(maps: Tensor, chosen: Tensor, gradient: Tensor, side: int) -> Tensor:
    """Sum the inputs around each chosen cell times its gradient, as (kernel y, filter, kernel x and channel).

    `maps(y, x, channel)` is padded, and the other two are over (pooled y, pooled x, filter).
    """
    _, columns, channels = maps.shape
    runs = maps.flatten().unfold(0, side * channels, channels)  # what one row of the kernel sees from each cell
    corners = chosen + chosen // (columns - side + 1) * (side - 1)  # from the output's cells to the input's
    products = (runs[corners + y * columns] * gradient[..., None].float() for y in range(side))
    return torch.stack([one.sum(1).sum(0) for one in products])  # row by row, which suits the cache
