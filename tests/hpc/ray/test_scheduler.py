import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests
import torch

from ice.core.errors import InputError
from ice.hpc.ray.dispatcher import Dispatcher
from ice.hpc.ray.launcher import dashboard
from ice.hpc.ray.scheduler import Job, scheduler
from ice.training.group import Alone
from ice.training.loop import Schedule, fit


def on_ray(test):
    return pytest.mark.ray(pytest.mark.usefixtures("ray_cluster")(test))


@pytest.fixture
def line(tmp_path):
    """A training of nine steps, which stores the number that it took and its weights. It is pickled by value."""

    def train(name, seed, each_step, group):
        x = torch.randn(11, 3, generator=torch.Generator().manual_seed(seed))

        class Points:
            def __len__(self):
                return len(x)

            def read(self, indices, epoch):
                return (x[indices],)

        class Line(torch.nn.Linear):
            steps = 0

            def forward(self, points):
                self.steps += self.training
                if each_step:
                    each_step(group, self.steps)
                return (super().forward(points)[:, 0] - points.sum(1)) ** 2

        torch.manual_seed(seed)
        model = Line(3, 1)
        fit(model, Points(), Points(), Schedule(3, 4, 0.1, 9, seed, 0), group, tmp_path / f"{name}.state")
        if group.rank == 0:
            torch.save((model.steps, model.weight.detach()), tmp_path / name)

    def job(name, seed=0, each_step=None):
        return Job(name, functools.partial(train, name, seed, each_step), trains=True)

    def check(name, seed=0):
        """Assert that the weights are those of one undisturbed process, and return the last try's steps."""
        train(f"{name} alone", seed, None, Alone(device=torch.device("cpu")))
        steps, weights = torch.load(tmp_path / name)
        torch.testing.assert_close(weights, torch.load(tmp_path / f"{name} alone")[1])
        return steps

    job.check = check
    return job


def dying_once(mark, rank):
    def each_step(group, step):
        if (group.rank, step) == (rank, 5) and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    return each_step


def buggy(tries, rank):
    def divide_by_zero(group, step):
        if group.rank == rank:
            with tries.open("a") as file:
                file.write("x")
            return 1 / 0

    return divide_by_zero


def test_quick_jobs_need_neither_ray_nor_pytorch(tmp_path):
    code = """if True:
        import sys
        sys.modules.update(ray=None, torch=None)
        from ice.hpc.ray.scheduler import Job, scheduler
        with scheduler(None, None) as workers:
            print(workers.run([Job("bad", lambda: 1 / 0), Job("good", lambda: print("done"))]))
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "done\n{'bad': ZeroDivisionError('division by zero')}\n"
    assert "Traceback" in done.stderr


def test_a_signal_saves_the_running_training_and_starts_no_other(tmp_path, line):
    def interrupt(group, step):
        if step == 2:
            signal.raise_signal(signal.SIGINT)

    with scheduler(1, tmp_path) as workers:
        with pytest.raises(KeyboardInterrupt):
            workers.run([line("first", each_step=interrupt), line("second")])
        assert [path.name for path in tmp_path.iterdir()] == ["first.state"]
        assert workers.run([line("first")]) == {}
    assert line.check("first") < 8


def test_a_job_that_always_kills_its_worker_fails_alone():
    dispatcher = Dispatcher({"fatal": b"", "innocent": b""})
    for _ in range(4):
        dispatcher.begin()
        assert [dispatcher.take(rank)[0] for rank in (0, 1)] == ["fatal", "innocent"]
        dispatcher.lose([0])
        assert dispatcher.take(1) is None
    dispatcher.begin()
    assert dispatcher.take(0)[0] == "innocent"
    dispatcher.finish("innocent", None)
    status = dispatcher.status()
    assert (status.over, status.outcomes["innocent"]) == (True, None)
    assert "its worker died 4 times" in str(status.outcomes["fatal"])


@on_ray
def test_side_by_side_a_bug_or_a_death_costs_no_other_job(tmp_path, line, caplog):
    def refuse():
        raise InputError("a.nc", "is empty", "Fill it")

    jobs = [line("bug", 0, buggy(tmp_path / "tries", 0)), line("unlucky", 1, dying_once(tmp_path / "killed", 0))]
    jobs += [line("a", 2), line("b", 3), Job("bad input", refuse), Job("task", (tmp_path / "task").touch, on_gpu=True)]
    with scheduler(2, tmp_path / "scratch") as workers:
        failures = workers.run(jobs)
    kinds = {name: type(error) for name, error in failures.items()}
    assert kinds == {"bug": ZeroDivisionError, "bad input": InputError}
    assert (tmp_path / "tries").read_text() == "x"
    assert "in divide_by_zero" in caplog.text
    assert (tmp_path / "task").exists()
    assert line.check("unlucky", 1) == 5
    line.check("a", 2)
    line.check("b", 3)
    assert not list((tmp_path / "scratch").iterdir())


@on_ray
def test_data_parallel_resumes_after_a_death_and_is_on_the_dashboard(tmp_path, line):
    where, die = dashboard(), dying_once(tmp_path / "killed", 1)

    def each_step(group, step):
        die(group, step)
        if (group.rank, step) == (0, 1):
            web = requests.Session()
            web.trust_env = False
            web.headers["Authorization"] = f"Bearer {Path(where.token).read_text()}"
            for _ in range(100):
                runs = web.get(f"http://127.0.0.1:{where.port}/api/train/v2/runs/v1").json()["train_runs"]
                if runs[0]["status"] == "RUNNING":
                    break
                time.sleep(0.2)
            torch.save((runs[0], os.getpid()), tmp_path / "listed")

    with scheduler(2, tmp_path / "scratch") as workers:
        assert workers.run([line("line", each_step=each_step)]) == {}
    assert line.check("line") == 5
    run, first_rank = torch.load(tmp_path / "listed")
    assert (run["name"], run["status"], len(run["attempts"])) == ("line", "RUNNING", 2)
    latest = max(run["attempts"], key=lambda attempt: attempt["start_time_ns"])
    ranks = {worker["world_rank"]: worker["pid"] for worker in latest["workers"]}
    assert (sorted(ranks), ranks[0]) == ([0, 1], first_rank)


@on_ray
def test_a_bug_in_one_rank_is_shown_and_not_tried_again(tmp_path, line, caplog):
    with scheduler(2, tmp_path / "scratch") as workers:
        failures = workers.run([line("line", each_step=buggy(tmp_path / "tries", 1))])
    assert type(failures["line"]) is ZeroDivisionError
    assert "in divide_by_zero" in caplog.text
    assert (tmp_path / "tries").read_text() == "x"
