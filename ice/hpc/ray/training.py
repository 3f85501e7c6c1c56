"""Train one job at a time through the scheduler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ice.hpc.ray.scheduler import Job, Scheduler, scheduler


@dataclass(frozen=True)
class Trainers:
    workers: Scheduler

    def run(self, work: Callable[..., None], name: str) -> None:
        for error in self.workers.run([Job(name, work, trains=True)]).values():
            raise error


@contextmanager
def trainers(*arguments: Any) -> Iterator[Trainers]:
    with scheduler(*arguments) as workers:
        yield Trainers(workers)
