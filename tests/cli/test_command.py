"""The command as a process: its terminal, its signals, and disks that fail it."""

import functools
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
import torch
from safetensors.torch import load_file

from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.stages.status import status

ICE = [sys.executable, "-m", "ice"]
OWN_MOUNTS = ["unshare", "--mount", "--map-root-user"]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.ray)])
def test_ctrl_c_on_a_terminal_saves_and_the_next_run_resumes(seaice_file, workers):
    training = {"epochs": 60, "patience": 60, "precision": "float32", "batch_size": 8, "checkpoint_seconds": 1e9}
    path = seaice_file(workers=workers, training=training, forecast={"refit": False})
    settings, (screen, terminal) = SeaIceSettings.load(path), pty.openpty()
    seaice.prepare(settings)
    command, shown = [*ICE, "seaice", "train", path], ""
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs do not
    options = {"env": os.environ | {"TERM": "xterm"}, "start_new_session": True, "preexec_fn": heed}
    with subprocess.Popen(command, stderr=terminal, **options) as job, ExitStack() as stack:
        stack.callback(os.close, screen)
        os.close(terminal)
        while len(re.findall(r"━.*?/480.*?\d:\d\d:\d\d left", shown)) < 3:
            shown += os.read(screen, 9999).decode(errors="replace")
        assert re.search(
            r"train +running.*multitask_cnn-2006-12-seed0: \d+ of 480 done", status(settings.output), re.DOTALL
        )
        os.killpg(job.pid, signal.SIGINT)
        with suppress(OSError):
            while more := os.read(screen, 9999):
                shown += more.decode(errors="replace")
    assert job.returncode == 130
    assert shown.rstrip().endswith("Stopped by SIGINT. The same command resumes.")
    assert "Traceback" not in shown
    assert re.search(r"train +stopped", status(settings.output))

    said = subprocess.run([*command, "workers=1"], capture_output=True, text=True, check=True).stderr
    assert re.search(r"resuming in (.*)", said)[1] == re.search(r"saved and stopped in ([\w ,]*)", shown)[1]
    assert not re.search("[\x1b\r━]", said)  # a batch log gets plain lines
    if workers == 1:
        whole = SeaIceSettings.load(seaice_file("whole", training=training, forecast={"refit": False}))
        seaice.prepare(whole)
        weights = (load_file(seaice.train(one)[0] / "weights.safetensors") for one in (settings, whole))
        torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.skipif(subprocess.run([*OWN_MOUNTS, "true"]).returncode != 0, reason="needs a mount namespace")
def test_a_full_or_read_only_disk_gives_one_message_and_loses_nothing(seaice_file):
    """The disk grows a little after each failure, so that it fills in one kind of writer after another."""
    path = seaice_file(training={"epochs": 1, "checkpoint_seconds": 0, "precision": "float32"})
    seaice.run(SeaIceSettings.load(path, [f"output={path.parent / 'roomy'}"]))
    script = """
        mkdir out && mount -t tmpfs -o size=300k none out
        for size in 2m 2400k 3600k 12m 13m 99m; do
            "$@" >/dev/null 2>said; echo "$? $(grep -c Traceback said) $(tail -1 said)"
            mount -o remount,size=$size out; done
        "$@" >/dev/null 2>said && cp out/scores.csv . && mount -o remount,ro out
        "$@" 2>&1
    """
    command = [*OWN_MOUNTS, "sh", "-c", script, "sh", *ICE, "seaice", "run", path]
    *attempts, read_only = subprocess.run(command, cwd=path.parent, capture_output=True, text=True).stdout.splitlines()
    failures = [line for line in attempts if not line.startswith("0 0")]
    assert len(failures) >= 3
    assert all(
        re.fullmatch(r"2 0 Error: .*: No space left on device\. Check free space.*", line) for line in failures
    ), attempts
    assert (path.parent / "scores.csv").read_text() == (path.parent / "roomy/scores.csv").read_text()
    assert "cannot be written (Read-only file system)" in read_only


def test_a_result_that_was_cut_short_is_made_again(seaice_file):
    settings = SeaIceSettings.load(seaice_file(forecasters=["trend"]))
    scores, _ = seaice.run(settings)
    for name in ("hindcasts/trend.nc", "scores.csv", ".ice/stamps/models/trend.json"):
        (settings.output / name).write_bytes((settings.output / name).read_bytes()[:20])
    assert seaice.run(settings)[0].equals(scores)


def test_an_unreachable_ray_and_a_stray_folder_are_named(seaice_file, ice, tmp_path):
    path = seaice_file(ray_address="127.0.0.1:1")
    code, _, error = ice("seaice", "run", path)
    assert (code, "nothing answers at 127.0.0.1:1" in error) == (2, True)
    assert "nothing answers" in ice("status", path.parent / "out")[1]
    assert "is not an output folder" in ice("status", tmp_path)[2]
