"""The GPUs that networks run on. A job that was given GPUs uses them or fails."""

import os

import torch

from ice.core.errors import InputError
from ice.core.runtime.machine import allocated_gpus
from ice.hpc.ray.node import node_name
from ice.hpc.slurm.allocation import settle_environment


def local_gpus() -> int:
    """Count the GPUs that this process may use: those that Slurm gave it, or else those that PyTorch finds."""
    settle_environment()
    given = allocated_gpus()
    if given:
        check_gpu(given)
    return given or torch.cuda.device_count()


def check_gpu(count: int = 1) -> None:
    """Refuse to go on unless PyTorch can use `count` GPUs."""
    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if found < count:
        fault = f"the job was given GPUs, but PyTorch {torch.__version__} can use {found} of {count} here"
        remedy = "Install a PyTorch that is built for these GPUs and their driver, or ask for no GPUs"
        raise InputError(node_name(), fault, remedy)


def describe(device: torch.device) -> str:
    """Name a device for the log."""
    if device.type == "cpu":
        threads = torch.get_num_threads()
        return f"{threads} CPU thread{'s' * (threads > 1)}"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return f"{device} ({torch.cuda.get_device_name(device)}{f', among GPUs {visible}' if visible else ''})"
