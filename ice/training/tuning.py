"""The tuned path: precision, fused kernels and memory, chosen from the hardware."""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ice.core.runtime import allocator

log = logging.getLogger(__name__)

FIRST_TENSOR_CORES = (7, 0)  # the compute capability of Volta


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Choose the type that a network computes in.

    `auto` is bfloat16 where the hardware has it, since emulating it is slower than float32. On older GPUs with tensor
    cores, such as the V100 and the T4, it is float16.
    """
    if precision != "auto":
        return getattr(torch, precision)
    if device.type != "cuda":
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16 if torch.cuda.get_device_capability(device) >= FIRST_TENSOR_CORES else torch.float32


def tune_process(device: torch.device) -> None:
    """Set the process-wide switches that suit repeating one large step many times."""
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
    else:
        allocator.keep_all()


@functools.cache
def can_fuse(device_type: str) -> bool:
    """Find out whether this machine can compile kernels for a kind of device."""
    try:
        torch.compile(_probe)(torch.ones(2, device=device_type))
    except Exception as error:  # no compiler, no Python headers or no Triton: each raises its own type
        log.info("Kernels cannot be compiled here, so they run unfused (%s)", str(error).partition("\n")[0])
        return False
    return True


@functools.cache
def fused(function: Callable[..., Any], device_type: str, dynamic: bool | None = None) -> Callable[..., Any]:
    """Compile `function` to fused kernels, or return it unchanged on a machine that cannot compile."""
    multiply_add: dict[str, Any] = {"cpp.enable_floating_point_contract_flag": "fast"}
    return torch.compile(function, dynamic=dynamic, options=multiply_add) if can_fuse(device_type) else function


def _probe(values: torch.Tensor) -> torch.Tensor:
    return values.sigmoid() * values


def autocast(like: torch.Tensor) -> torch.autocast:
    """Open a block in which layers compute in the precision of `like`."""
    is_half = like.dtype in (torch.bfloat16, torch.float16)
    return torch.autocast(like.device.type, like.dtype if is_half else None, enabled=is_half)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Open a block that draws the same first weights on every machine, and leaves the caller's generator alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
