"""What this process may use."""

import os


def available_cpus() -> int:
    """The CPUs that this process is allowed on, which under Slurm are fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
