import errno
import threading

import pytest
import torch

from ice.training.checkpoint import Checkpoint, Progress
from ice.training.group import Alone


def checkpoint_of(path, **group):
    model = torch.nn.Linear(600, 500)
    optimiser = torch.optim.AdamW(model.parameters())
    return Checkpoint("a", path, model, optimiser, 0, Alone(device=torch.device("cpu"), **group))


def test_training_goes_on_while_a_large_state_is_written_as_it_was(tmp_path, monkeypatch):
    may_write, save = threading.Event(), torch.save
    monkeypatch.setattr(torch, "save", lambda *arguments: may_write.wait(60) and save(*arguments))
    saver, progress = checkpoint_of(tmp_path / "state"), Progress(step=1)
    before = saver.model.weight.detach().clone()
    saver.after_step(progress)
    saver.model.weight.data += 1
    progress.step = 2
    saver.after_step(progress)
    assert not saver.path.exists()

    may_write.set()
    saver._writing.result()
    assert saver.resume().step == 1
    assert torch.equal(saver.model.weight, before)


def test_a_failure_to_write_in_the_background_is_raised(tmp_path, monkeypatch):
    def full_disk(*_):
        monkeypatch.undo()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(torch, "save", full_disk)
    saver = checkpoint_of(tmp_path / "state")
    saver.after_step(Progress())
    with pytest.raises(OSError, match="No space"):
        saver.save(Progress())


def test_each_epoch_is_reported_once():
    reports = []
    saver = checkpoint_of(None, report=reports.append)
    for history in ([], [(3.0, 4.0)], [(3.0, 4.0)], [(3.0, 4.0), (1.0, 2.0)]):
        saver.after_step(Progress(history=history))
    assert [(one["epoch"], one["training_loss"], one["validation_loss"]) for one in reports] == [(1, 3, 4), (2, 1, 2)]
