"""The worker group: all that the training loop knows about other processes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from ice.training.factors import WideLinear, averaged_weights


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass
class Rank:
    """One process's place in its group."""

    rank: int = 0
    world_size: int = 1
    local_world_size: int = 1  # ranks on this node, itself included
    device: torch.device = field(default_factory=best_device)
    asked_to_stop: Callable[[], bool] = lambda: False  # as far as this rank knows
    report: Callable[[dict[str, Any]], object] = lambda _: None  # takes the latest losses and checkpoint


class Group(Rank, ABC):
    """Processes that each hold the model and a share of every batch. All of them must make the same calls."""

    @abstractmethod
    def sum(self, values: Tensor) -> Tensor:
        """The sum over the ranks."""

    def wrap(self, model: nn.Module, batch_size: int) -> nn.Module:
        """The model to call in training."""
        rows = math.ceil(batch_size / self.world_size)

        def gather(mine: Tensor) -> Tensor:  # as a sum, which is all that a backend has to offer
            everyones = mine.new_zeros(self.world_size, rows, mine.shape[1])
            everyones[self.rank, : len(mine)] = mine
            return self.sum(everyones).flatten(0, 1)

        for layer in model.modules():
            if isinstance(layer, WideLinear):
                is_worth = self.world_size > 1 and layer.is_worth_sharing(rows * self.world_size)
                layer.sharing = (gather, self.world_size) if is_worth else None
        return model

    def backward(self, loss: Tensor, model: nn.Module) -> None:
        """Leave each of the model's weights with its mean gradient over the ranks."""
        loss.backward()


class Alone(Group):
    """The group of one process."""

    def sum(self, values: Tensor) -> Tensor:
        return values


class DataParallel(Group):
    """PyTorch DDP, over the process group that the launcher has set up."""

    def sum(self, values: Tensor) -> Tensor:
        total = values.clone()
        torch.distributed.all_reduce(total)
        return total

    def wrap(self, model: nn.Module, batch_size: int) -> nn.Module:
        super().wrap(model, batch_size).requires_grad_(False)
        for weights in averaged_weights(model):  # DDP takes charge of those that need a gradient as it is made
            weights.requires_grad_(True)
        wrapped = nn.parallel.DistributedDataParallel(model, broadcast_buffers=False, gradient_as_bucket_view=True)
        model.requires_grad_(True)
        return wrapped


@dataclass(kw_only=True)
class Averaging(Group):
    """A group over any library that can sum tensors in place, which is how Horovod is used."""

    add_up: Callable[[list[Tensor]], object]

    def sum(self, values: Tensor) -> Tensor:
        total = values.flatten().clone()
        self.add_up([total])
        return total.view(values.shape)

    def backward(self, loss: Tensor, model: nn.Module) -> None:
        loss.backward()
        gradients = [weights.grad for weights in averaged_weights(model) if weights.grad is not None]
        mean = self.sum(torch.cat([gradient.flatten() for gradient in gradients])) / self.world_size
        for gradient, part in zip(gradients, mean.split([one.numel() for one in gradients]), strict=True):
            gradient.copy_(part.view(gradient.shape))
