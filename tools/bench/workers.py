"""The ConvLSTM on one worker and on two, each with one thread, through Ray Train."""

import pickle

import torch

from ice.hpc.ray.scheduler import Job, scheduler
from ice.training.group import Group
from tools.bench import networks
from tools.bench.measure import Measured, Setup


def train(setup: Setup, workers: str) -> Measured:
    result = setup.fresh("workers") / "measured"

    def work(group: Group) -> None:
        torch.set_num_threads(1)
        measured = networks.train(setup, "multitask_convlstm", "4", group)
        if group.rank == 0:
            result.write_bytes(pickle.dumps(measured))

    with scheduler(int(workers), result.parent) as pool:
        for error in pool.run([Job("bench", work, trains=True)]).values():
            raise error
    return pickle.loads(result.read_bytes())
