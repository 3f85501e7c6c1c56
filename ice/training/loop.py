"""The training loop, for one process or many.

The order of examples and the learning rate depend only on the step, so the result depends neither on
the number of workers nor on interruptions, beyond rounding.
"""

import logging
import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ice.core.errors import InputError
from ice.core.runtime.progress import Meter
from ice.training.batches import Examples, global_batches, shares, shuffled
from ice.training.checkpoint import Checkpoint, Progress
from ice.training.group import Group
from ice.training.step import Step, loss_sum
from ice.training.tuning import compute_dtype, tune_process

log = logging.getLogger(__name__)

WARM_UP = 0.03  # of all steps
LOG_LINES = 20  # the most that one training writes


@dataclass(frozen=True)
class Schedule:
    """How to train. The defaults are in each job's settings."""

    epochs: int
    batch_size: int  # over all workers
    learning_rate: float
    patience: int  # epochs without a better validation loss before stopping
    seed: int
    checkpoint_seconds: float
    decay: bool = True  # warm up to the learning rate, then fall along a cosine; else hold it
    pair_gap: int = 0  # examples come in pairs whose indices are so far apart
    weight_decay: float = 0.0
    largest_gradient: float | None = None  # its norm is cut to this
    precision: str = "float32"  # that of the model, whose loss is scaled if it is float16

    def rate(self, done: float) -> float:
        """The learning rate when the fraction `done` of all steps is past."""
        if not self.decay:
            return self.learning_rate
        return self.learning_rate * min(1.0, done / WARM_UP) * (1 + math.cos(math.pi * done)) / 2


def fit(
    model: nn.Module,
    training: Examples,
    validation: Examples | None,
    schedule: Schedule,
    group: Group,
    checkpoint: Path | None = None,
    name: str = "network",
) -> list[tuple[float, float]]:
    """Train `model` with Adam, and leave it with the weights of its best validation epoch.

    With no `validation`, it keeps the last weights, and the training loss stands in the history for both.

    `model(*examples.read(indices))` must return one loss for each example. Training resumes from
    `checkpoint` if that file exists, and raises `Paused` if the group is asked to stop. Returns the mean
    training and validation loss of each epoch.
    """
    tune_process(group.device)
    model.to(group.device)
    dtype = compute_dtype(schedule.precision, group.device)
    step = Step(model, group, schedule.batch_size, dtype, schedule.weight_decay, schedule.largest_gradient)
    saver = Checkpoint(name, checkpoint, model, step.optimiser, schedule.checkpoint_seconds, group)
    progress = saver.resume()

    steps = math.ceil(len(training) / schedule.batch_size)
    with Meter(name, schedule.epochs * steps, len(progress.history) * steps + progress.step, group.rank == 0) as meter:
        while len(progress.history) < schedule.epochs and progress.epochs_since_best < schedule.patience:
            epoch, began = len(progress.history), time.monotonic()
            order = shuffled(len(training), schedule.pair_gap, [schedule.seed, epoch])
            model.train()
            for share in shares(training, global_batches(order, schedule.batch_size)[progress.step :], group, epoch):
                done = (epoch + (progress.step + 0.5) / steps) / schedule.epochs
                progress.loss_sum = progress.loss_sum + step(share, schedule.rate(done))
                progress.step += 1
                meter.advance()
                saver.after_step(progress)

            trained = float(progress.loss_sum) / len(training)
            losses = trained, mean_loss(model, validation, schedule.batch_size, group) if validation else trained
            if not all(map(math.isfinite, losses)):
                raise InputError(name, f"training diverged in epoch {epoch + 1}", "Lower training.learning_rate")
            progress = Progress(history=[*progress.history, losses], best_weights=progress.best_weights)
            if progress.epochs_since_best == 0 or validation is None:
                progress.best_weights = {key: value.clone() for key, value in model.state_dict().items()}
            meter.detail = f"epoch {epoch + 1} of {schedule.epochs}, training loss {losses[0]:.3f}"
            meter.detail += f", validation loss {losses[1]:.3f}" if validation else ""
            if group.rank == 0 and (epoch + 1) % math.ceil(schedule.epochs / LOG_LINES) == 0:
                log.info("%s: %s, %.1f s", name, meter.detail, time.monotonic() - began)
            saver.after_step(progress)

    saver.save(progress)  # the caller may have more to do before it stores the model
    model.load_state_dict(progress.best_weights)
    return progress.history


@torch.no_grad()
def mean_loss(model: nn.Module, examples: Examples, batch_size: int, group: Group) -> float:
    """Average the model's loss over `examples`, which the ranks share out."""
    model.eval()
    total = torch.zeros((), device=group.device)
    for share in shares(examples, global_batches(np.arange(len(examples)), batch_size), group):
        total += loss_sum(model, share)
    return float(group.sum(total)) / len(examples)
