"""The tuned path: precision, fused kernels and memory, chosen from the hardware."""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ice.core.runtime import allocator

log = logging.getLogger(__name__)


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware computes in it, since emulating it is slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def tune_process(device: torch.device) -> None:
    """Process-wide switches that suit repeating one large step many times."""
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
    else:
        allocator.keep_all()


@functools.cache
def can_fuse(device_type: str) -> bool:
    try:
        torch.compile(_probe)(torch.ones(2, device=device_type))
    except Exception as error:  # no compiler, no Python headers or no Triton: each raises its own type
        log.info("Kernels cannot be compiled here, so they run unfused (%s)", str(error).partition("\n")[0])
        return False
    return True


@functools.cache
def fused(function: Callable[..., Any], device_type: str, dynamic: bool | None = None) -> Callable[..., Any]:
    """`function` compiled to one kernel, or unchanged on a machine that cannot compile."""
    multiply_add: dict[str, Any] = {"cpp.enable_floating_point_contract_flag": "fast"}
    return torch.compile(function, dynamic=dynamic, options=multiply_add) if can_fuse(device_type) else function


def _probe(values: torch.Tensor) -> torch.Tensor:
    return values.sigmoid() * values


def autocast(like: torch.Tensor) -> torch.autocast:
    """A block in which layers compute in the precision of `like`."""
    return torch.autocast(like.device.type, torch.bfloat16, enabled=like.dtype == torch.bfloat16)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """A block that draws the same first weights on every machine, and leaves the caller's generator alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
