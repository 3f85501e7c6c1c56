"""A dense layer whose ranks exchange the two thin factors of its gradient, and not the gradient.

That gradient is the product of the layer's inputs and its outputs' gradients, each with a row for an example.
For the layer that makes the map, at a batch of four, they are 1 MB and their product is 70 MB.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Gather = Callable[[Tensor], Tensor]


class WideLinear(nn.Linear):
    """It multiplies in the precision of its input, and returns float32."""

    # From this rank's rows to those of all ranks, and their number. While it is None, nothing is exchanged here.
    sharing: tuple[Gather, int] | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        return _Product.apply(inputs, self.weight, self.sharing) + self.bias

    def is_worth_sharing(self, rows: int) -> bool:
        return 2 * rows * (self.in_features + self.out_features) < self.weight.numel()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, sharing: tuple[Gather, int] | None) -> Tensor:
        weight, ctx.sharing = weight.to(inputs.dtype), sharing
        ctx.save_for_backward(inputs, weight)
        return functional.linear(inputs, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (inputs, weight), (gradient,) = ctx.saved_tensors, gradients
        of_inputs = gradient @ weight
        if ctx.sharing:
            gather, ranks = ctx.sharing
            both = gather(torch.cat([inputs.float() / ranks, gradient], dim=1)).to(inputs.dtype)
            inputs, gradient = both.tensor_split([inputs.shape[1]], dim=1)
        return of_inputs, gradient.T @ inputs, None


def averaged_weights(model: nn.Module) -> list[nn.Parameter]:
    """Those whose gradients the group still has to average."""
    shared = {id(layer.weight) for layer in model.modules() if isinstance(layer, WideLinear) and layer.sharing}
    return [weights for weights in model.parameters() if id(weights) not in shared]
