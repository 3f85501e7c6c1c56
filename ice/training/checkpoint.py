"""The state of a training on disk, and the ranks' agreement to save it and stop."""

import logging
import os
import pickle
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from ice.core.errors import reading
from ice.core.store import replacing
from ice.training.group import Group

log = logging.getLogger(__name__)

VOTE_SECONDS = 0.5


class Paused(Exception):
    """Training was asked to stop, and has saved its state."""


@dataclass
class Progress:
    """All that a checkpoint holds besides the model and the optimiser."""

    step: int = 0  # within the current epoch
    loss_sum: Tensor = field(default_factory=lambda: torch.zeros(()))  # over those steps
    history: list[tuple[float, float]] = field(default_factory=list)  # training and validation loss by epoch
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        losses = [validation for _, validation in self.history]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0


@dataclass
class Checkpoint:
    """Every rank holds the same state, so rank 0 alone saves it and any number of ranks can resume."""

    name: str
    path: Path | None
    model: nn.Module
    optimiser: torch.optim.Optimizer
    seconds: float
    group: Group

    def __post_init__(self) -> None:
        self._saved_at = self._voted_at = time.monotonic()
        self._between_votes = self._until_vote = 1  # steps

    def resume(self) -> Progress:
        if self.path is None or not self.path.exists():
            return Progress()
        with reading(self.path, "a checkpoint", "Delete it to train from the start", also=(pickle.UnpicklingError,)):
            state = torch.load(self.path, map_location=self.group.device, weights_only=True)
        self.model.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
        progress = Progress(**state["progress"])
        self._note("resuming in", progress)
        return progress

    def after_step(self, progress: Progress) -> None:
        """Save if that is due. If any rank has been asked to stop, save and raise `Paused` on all."""
        if self._agreed_to_stop():
            self.save(progress)
            self._note("saved and stopped in", progress)
            raise Paused
        if time.monotonic() - self._saved_at >= self.seconds:
            self.save(progress)

    def save(self, progress: Progress) -> None:
        if self.path is None or self.group.rank != 0:
            return
        state = {"model": self.model.state_dict(), "optimiser": self.optimiser.state_dict(), "progress": vars(progress)}
        with replacing(self.path) as draft, draft.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())  # the last checkpoint must not give way to one that a crash would lose
        self._saved_at = time.monotonic()

    def _agreed_to_stop(self) -> bool:
        """A vote waits for the GPU, so it is not held at every step. The ranks also agree on when the next is."""
        self._until_vote -= 1
        if self._until_vote:
            return False
        mine = torch.tensor([self.group.asked_to_stop(), time.monotonic() - self._voted_at], device=self.group.device)
        stop, seconds = (self.group.sum(mine) / self.group.world_size).tolist()
        self._between_votes = max(1, int(self._between_votes * min(2, VOTE_SECONDS / (seconds + 1e-6))))
        self._until_vote, self._voted_at = self._between_votes, time.monotonic()
        return stop > 0

    def _note(self, what: str, progress: Progress) -> None:
        if self.group.rank == 0:
            log.info("%s: %s epoch %d, after step %d", self.name, what, len(progress.history) + 1, progress.step)
