"""Check each network's gradient on a device against float32 on the CPU.

    python -m tools.check_device [--device cuda] [NAME ...]

It needs only PyTorch and NumPy. Inputs are generated noise on the full grid, with ten channels.
"""

import argparse
import sys

import numpy as np
import torch

from ice.seaice.nn import crops, unet
from ice.seaice.nn.losses import PaperLoss
from ice.seaice.nn.paper import LAYOUTS, Shape, build_network
from ice.seaice.nn.windows import Reader, Windows
from ice.training.batches import Examples
from ice.training.group import best_device
from ice.training.tuning import compute_dtype, seeded
from tools.bench.problem import CELLS, CHANNELS, GRID

TOLERANCE = 0.05


def noise(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Reader:
    with seeded(len(shape)):
        months = torch.rand(5, *shape).to(device, dtype)
    return lambda month: months[month % 5]


def problem(name: str, device: torch.device, dtype: torch.dtype) -> tuple[torch.nn.Module, Examples]:
    """A network with its loss, and examples for it."""
    if name == "unet":
        maps, none = noise(GRID, device, torch.float16), noise((*GRID, 0), device, torch.float16)
        windows = Windows(maps, maps, range(2), range(99), unet.WINDOW, 6)
        sources = crops.Sources(maps, lambda month: maps(month + 1), maps, none, maps(0) > 0.5)
        drawn = crops.Crops(windows, sources, np.arange(1.0, 1 + np.prod(GRID)))
        return unet.UNetLoss(unet.UNet(torch.full((12, 6), 0.5), 0, dtype)), drawn
    shape = Shape(12 if LAYOUTS[name].recurrent else 1, *GRID, CHANNELS, 1, CELLS)
    inputs, targets = noise((*GRID, CHANNELS), device, dtype), noise((CELLS + 2,), device, torch.float32)
    examples = Windows(inputs, targets, range(2), range(99), shape.window, 1)
    return PaperLoss(build_network(name, shape, seed=0), 1.0, 1.0), examples


def gradient(name: str, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    with seeded(0):
        model, examples = problem(name, device, dtype)
        for module in model.modules():
            if isinstance(module, torch.nn.Linear | torch.nn.Conv2d) and not module.weight.any():
                module.reset_parameters()  # zeros would hide every gradient behind them
    model.to(device)(*examples.read([0, 1], 0)).sum().backward()
    return torch.cat([weights.grad.flatten().cpu() for weights in model.parameters() if weights.grad is not None])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["unet", "multitask_cnn", "multitask_convlstm", "cnn", "convlstm"])
    parser.add_argument("--device", type=torch.device, default=best_device())
    arguments = parser.parse_args()
    dtype, errors = compute_dtype("auto", arguments.device), []
    for name in arguments.names:
        reference = gradient(name, torch.device("cpu"), torch.float32)
        errors.append(float((gradient(name, arguments.device, dtype) - reference).norm() / reference.norm()))
        print(f"{name:20} {dtype} on {arguments.device} differs by {errors[-1]:.1%}", flush=True)
    return max(errors) < TOLERANCE


if __name__ == "__main__":
    sys.exit(not main())
