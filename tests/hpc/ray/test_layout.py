import pytest

from ice.hpc.ray.jobs import Job
from ice.hpc.ray.layout import Layout, Node, plan

GPUS, CPUS = [Node(32, 4)] * 2, [Node(16)] * 2


def rounds(nodes, asked, small, large):
    """For each set of runs in turn, each run's number of jobs and its layout."""
    jobs = [Job(str(number), print, trains=True, small=number < small) for number in range(small + large)]
    found, planned, left = [], [], jobs
    while left:
        runs, left = plan(nodes, asked, left)
        found.append([(len(run.jobs), run.layout) for run in runs])
        planned += [job.name for run in runs for job in run.jobs]
    assert sorted(planned) == sorted(job.name for job in jobs)
    return found


@pytest.mark.parametrize(
    ("nodes", "asked", "small", "large", "expected"),
    [
        (GPUS, None, 1, 0, [[(1, Layout(8, 8, 1))]]),
        (GPUS, None, 2, 1, [[(1, Layout(3, 8, 1)), (1, Layout(3, 8, 1)), (1, Layout(2, 8, 1))]]),
        (GPUS, None, 5, 0, [[(5, Layout(5, 8, 1))]]),
        (GPUS, None, 9, 0, [[(9, Layout(8, 8, 1))]]),
        (GPUS, None, 0, 9, [[(8, Layout(8, 8, 1))], [(1, Layout(8, 8, 1))]]),
        (GPUS, None, 17, 0, [[(17, Layout(16, 4, 0.5))]]),
        (GPUS, None, 80, 16, [[(80, Layout(32, 2, 0.25))], [(16, Layout(8, 8, 1))]]),
        ([Node(1, 1)] * 2, None, 80, 0, [[(80, Layout(2, 1, 1))]]),  # each needs a CPU
        (CPUS, None, 80, 0, [[(80, Layout(32, 1, 0))]]),
        ([Node(16, 0, 13 * 2**30)] * 2, None, 80, 0, [[(80, Layout(8, 4, 0))]]),  # and memory
        (CPUS, 4, 80, 0, [[(80, Layout(4, 8, 0))]]),
    ],
)
def test_trainings_fill_the_workers(nodes, asked, small, large, expected):
    assert rounds(nodes, asked, small, large) == expected
