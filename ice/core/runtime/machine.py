"""What this process may use: the machine, or the part of it that Slurm has allocated."""

import os
import sys

PYTHON = [sys.executable, "-P", "-m"]  # by its whole path, so that a job needs no environment activated
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_NO_GPU = ("", "-1", "NoDevFiles")


def in_allocation() -> bool:
    """Whether this process runs on a node of a Slurm job. The shell that `salloc` opens does not."""
    return "SLURM_JOB_ID" in os.environ and "SLURMD_NODENAME" in os.environ


def available_cpus() -> int:
    """Count the CPUs that this process may use. Not every site pins a job to its own, so the allocation counts too."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, allocated_cpus() or allowed)


def allocated_cpus() -> int:
    """Count the CPUs that Slurm gave the job on this node, which is 0 outside an allocation."""
    return int(os.environ.get("SLURM_CPUS_ON_NODE", 0))


def allocated_gpus() -> int:
    """Count the GPUs that Slurm gave the job on this node. Sites differ in which variables say so."""
    if not in_allocation():
        return 0
    for variable in GPU_VARIABLES:
        if variable in os.environ:
            return len([name for name in os.environ[variable].split(",") if name not in _NO_GPU])
    return int(os.environ.get("SLURM_GPUS_ON_NODE", 0))


def available_memory() -> int:
    """Return the bytes of memory that the job may use on this node."""
    per_node, per_cpu = (int(os.environ.get(f"SLURM_MEM_PER_{unit}", 0)) for unit in ("NODE", "CPU"))
    return 2**20 * (per_node or per_cpu * allocated_cpus()) or os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def keep_to_allocation() -> None:
    """Tell the numerical libraries, which would take every core that they see. Call it before they load."""
    if in_allocation():
        os.environ.setdefault("OMP_NUM_THREADS", str(available_cpus()))
