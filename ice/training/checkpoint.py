"""The state of a training on disk, and the ranks' agreement to save it and stop."""

import logging
import os
import pickle
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ice.core.drafts import replacing
from ice.core.errors import reading
from ice.core.runtime.threads import in_background
from ice.training.group import Group

log = logging.getLogger(__name__)

VOTE_SECONDS = 0.5
LARGE_MODEL_BYTES = 2**20  # of weights; a smaller one's checkpoint is written in milliseconds
COPYING_SHARE = 0.02  # of the training's time, at most: a very large state is saved less often than asked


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
    """Saves a training's state at `path` every so many `seconds`, and resumes from it.

    Every rank holds the same state, so rank 0 alone saves it and any number of ranks can resume.
    """

    name: str
    path: Path | None
    model: nn.Module
    optimiser: torch.optim.Optimizer
    seconds: float
    group: Group

    def __post_init__(self) -> None:
        self._voted_at = time.monotonic()
        self._due = self._voted_at + self.seconds  # the next save
        self._writing: Future[None] = Future()
        self._writing.set_result(None)
        self._reported_epoch = 0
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
        self._report(progress)
        if self._agreed_to_stop():
            self.save(progress)
            self._note("saved and stopped in", progress)
            raise Paused
        if self.path and self.group.rank == 0 and time.monotonic() >= self._due and self._writing.done():
            self._start_saving(self.path, progress)

    def save(self, progress: Progress) -> None:
        """Write the state, and return when it is on disk."""
        if self.path and self.group.rank == 0:
            self._writing.result()
            _write(self._state(progress), self.path)
            self._due = time.monotonic() + self.seconds

    def _start_saving(self, path: Path, progress: Progress) -> None:
        """Write a large state in the background, so that the ranks wait only while it is copied."""
        if sum(weights.nbytes for weights in self.model.parameters()) < LARGE_MODEL_BYTES:
            return self.save(progress)
        self._writing.result()  # raises the last write's failure, such as a full disk
        began = time.monotonic()
        self._writing = in_background(_write, _copied(self._state(progress)), path)
        self._due = began + max(self.seconds, (time.monotonic() - began) / COPYING_SHARE)

    def _state(self, progress: Progress) -> dict[str, Any]:
        return {"model": self.model.state_dict(), "optimiser": self.optimiser.state_dict(), "progress": vars(progress)}

    def _report(self, progress: Progress) -> None:
        """Tell the group of each epoch's losses, once."""
        epoch = len(progress.history)
        if self.group.rank == 0 and epoch > self._reported_epoch:
            training, validation = progress.history[-1]
            losses = {"epoch": epoch, "training_loss": training, "validation_loss": validation}
            self.group.report(losses | {"checkpoint": self.path and str(self.path)})
            self._reported_epoch = epoch

    def _agreed_to_stop(self) -> bool:
        """Let the ranks vote on stopping, and on when to vote next: a vote waits for the GPU, so not at every step."""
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


def _copied(state: Any) -> Any:
    """Copy nested tensors to the host's memory, where later steps cannot change them."""
    if isinstance(state, Tensor):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, dict):
        return {key: _copied(value) for key, value in state.items()}
    return [_copied(value) for value in state] if isinstance(state, list) else state


def _write(state: dict[str, Any], path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())  # the last checkpoint must not give way to one that a crash would lose
