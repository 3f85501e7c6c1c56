"""Make the variables of a running job say what Slurm gave it, which they do not on every site."""

import os
from contextlib import suppress

from ice.core.errors import InputError
from ice.core.runtime.machine import GPU_VARIABLES, allocated_gpus, in_allocation
from ice.hpc import slurm

_MEMORY_FIELDS = {
    "SLURM_MEM_PER_NODE": "MinMemoryNode",
    "SLURM_MEM_PER_CPU": "MinMemoryCPU",
    "SLURM_MEM_PER_GPU": "MemPerTres",
}


def settle_environment() -> None:
    """Mend this process's variables, and so its children's. Call it before PyTorch or Ray looks for GPUs."""
    if not in_allocation():
        return
    with suppress(InputError):  # a container may lack Slurm's commands
        _drop_inherited_memory()
        _hide_other_jobs_gpus()
    if "ROCR_VISIBLE_DEVICES" in os.environ and "HIP_VISIBLE_DEVICES" not in os.environ:
        # Ray refuses the first without the second, whose numbers count within the first.
        os.environ["HIP_VISIBLE_DEVICES"] = ",".join(map(str, range(allocated_gpus())))


def _drop_inherited_memory() -> None:
    """A job that was submitted from another inherits that one's memory variable, and srun refuses to see two."""
    present = [variable for variable in _MEMORY_FIELDS if variable in os.environ]
    if len(present) > 1:
        job = os.environ["SLURM_JOB_ID"]
        own = next((variable for variable in present if slurm.field(_MEMORY_FIELDS[variable], "job", job)), None)
        for variable in present:
            if variable != own:
                del os.environ[variable]


def _hide_other_jobs_gpus() -> None:
    """Where Slurm deals out a node's GPUs and this job has none, they are other jobs'. Elsewhere they come with it."""
    if allocated_gpus() or any(variable in os.environ for variable in GPU_VARIABLES):
        return
    if "gpu" in slurm.field("Gres", "node", os.environ["SLURMD_NODENAME"]):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
