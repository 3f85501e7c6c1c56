"""One step of training: the loss of a batch, its gradient, and AdamW's update of the weights."""

from typing import Any

import torch
from torch import Tensor, nn

from ice.training.batches import Share
from ice.training.graphs import Replayed
from ice.training.group import Group


class Step:
    """Updates `model` from one rank's share of a batch. The model computes in `dtype`.

    A model that sets `capturable = True` promises that it takes only tensors, that their shapes alone decide which
    kernels it launches, and that it never waits for the GPU. On a single GPU, its steps are replayed as a CUDA graph.
    """

    def __init__(
        self,
        model: nn.Module,
        group: Group,
        batch_size: int,
        dtype: torch.dtype,
        weight_decay: float,
        largest_gradient: float | None,
    ) -> None:
        self._model, self._group, self._largest_gradient = model, group, largest_gradient
        self._shared = group.wrap(model, batch_size)
        self.optimiser = torch.optim.AdamW(model.parameters(), weight_decay=weight_decay, fused=True)

        # Small gradients would vanish in float16, so the loss is scaled up. A checkpoint keeps the scale.
        self._scaler = torch.amp.GradScaler(group.device.type, enabled=dtype == torch.float16)
        self.optimiser.register_state_dict_post_hook(self._save_scale)
        self.optimiser.register_load_state_dict_pre_hook(self._restore_scale)

        is_replayed = getattr(model, "capturable", False) and group.device.type == "cuda" and group.world_size == 1
        self._replayed = Replayed(self._update_alone, group.device) if is_replayed else None
        self._rate = torch.zeros((), device=group.device)  # a graph would keep a plain number for ever

    def __call__(self, share: Share, rate: float) -> Tensor:
        """Take a step at the learning rate `rate`, and return the sum of the whole batch's losses."""
        if self._replayed is None:
            self.optimiser.param_groups[0]["lr"] = rate
            return self._update(share)
        self.optimiser.param_groups[0]["lr"] = self._rate.fill_(rate)
        return self._replayed(*share.arguments)

    def _update_alone(self, *arguments: Tensor) -> Tensor:
        settings = self.optimiser.param_groups[0]
        settings["capturable"] = torch.cuda.is_current_stream_capturing()  # Adam warns if it is set at other times
        total = self._update(Share(arguments, counts=True, batch_size=len(arguments[0])))
        settings["capturable"] = False
        return total

    def _update(self, share: Share) -> Tensor:
        total = loss_sum(self._shared, share)
        # The group averages gradients over ranks, and shares may differ in size.
        mean = total * (self._group.world_size / share.batch_size)
        self._group.backward(self._scaler.scale(mean), self._model)
        if self._largest_gradient:
            self._scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(self._model.parameters(), self._largest_gradient, foreach=True)
        self._scaler.step(self.optimiser)
        self._scaler.update()
        self.optimiser.zero_grad()
        return self._group.sum(total.detach())

    def _save_scale(self, _: torch.optim.Optimizer, state: dict[str, Any]) -> None:
        state["loss_scale"] = self._scaler.state_dict()

    def _restore_scale(self, _: torch.optim.Optimizer, state: dict[str, Any]) -> None:
        if scale := state.get("loss_scale"):
            self._scaler.load_state_dict(scale)


def loss_sum(model: nn.Module, share: Share) -> Tensor:
    """Sum the losses of one rank's examples. A stand-in counts for nothing."""
    return model(*share.arguments).sum() * float(share.counts)
