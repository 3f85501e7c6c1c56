"""The worker group: all that the training loop knows about other processes."""

from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor, nn


class Group(Protocol):
    """Processes that each hold the model and a share of every batch."""

    rank: int
    size: int
    device: torch.device

    def wrap(self, model: nn.Module) -> nn.Module:
        """The model, with its gradients averaged over the ranks in each backward pass."""

    def sum(self, values: Tensor) -> Tensor:
        """The sum over the ranks. Every rank must call it."""


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass
class Alone:
    """The group of one process."""

    device: torch.device = field(default_factory=best_device)
    rank: int = 0
    size: int = 1

    def wrap(self, model: nn.Module) -> nn.Module:
        return model

    def sum(self, values: Tensor) -> Tensor:
        return values


class DataParallel:
    """PyTorch DDP, over the process group that the launcher has set up."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.rank = torch.distributed.get_rank()
        self.size = torch.distributed.get_world_size()

    def wrap(self, model: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(model, broadcast_buffers=False, gradient_as_bucket_view=True)

    def sum(self, values: Tensor) -> Tensor:
        total = values.clone()
        torch.distributed.all_reduce(total)
        return total
