"""The fan-out over forks keeps the promises of the one over Ray, and leaves no process behind."""

import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from ice.core.errors import InputError
from ice.core.runtime.fanout import Failure
from ice.core.runtime.forks import in_forks


def test_a_dead_worker_is_replaced_and_bad_data_is_never_tried_again(tmp_path):
    def work(name):
        with (tmp_path / name).open("a") as tries:
            tries.write("x")
        if name == "bad":
            raise InputError("a.nc", "is empty", "Fill it")
        if name == "fatal" or (name == "unlucky" and (tmp_path / name).read_text() == "x"):
            os.kill(os.getpid(), signal.SIGKILL)
        return name.upper()

    names = ["good", "bad", "unlucky", "fatal"]
    outcomes = dict(in_forks(work, {name: name for name in names}))
    expected = ["GOOD", Failure("a.nc: is empty"), "UNLUCKY", Failure("its worker died 3 times")]
    assert [outcomes[name] for name in names] == expected
    assert [len((tmp_path / name).read_text()) for name in names] == [1, 1, 2, 3]


def test_a_full_disk_stops_the_job_and_its_other_workers():
    def work(is_full):
        if is_full:
            raise OSError(errno.ENOSPC, "No space left on device", "a.npy")
        time.sleep(600)

    before = multiprocessing.active_children()
    with pytest.raises(OSError, match=r"No space left on device: 'a\.npy'"):
        list(in_forks(work, {"full": True, "slow": False}))
    assert multiprocessing.active_children() == before


def test_it_works_within_a_callers_pool(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert dict(in_forks(lambda item: 2 * item, {"only": 4})) == {"only": 8}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_job(number):
    script = (
        "import os, time; from ice.core.runtime.forks import in_forks\n"
        "for _ in in_forks(lambda _: (print(os.getpid(), flush=True), time.sleep(600)), {'slow': 0}): pass"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        worker = int(job.stdout.readline())
        job.send_signal(number)
        assert job.stdout.read() == b""  # it returns when the worker, which shares the pipe, has ended too
    assert worker != job.pid
