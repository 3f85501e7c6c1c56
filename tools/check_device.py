"""Check each network's gradient on a device against that of its plain form, in float32 on the CPU.

    python -m tools.check_device [--device cuda] [--precision float16] [NAME ...]

It needs only PyTorch and NumPy. Inputs are generated noise on the full grid, with ten channels.
"""

import argparse
import sys

import torch

from ice.seaice.nn.kernels import accelerated
from ice.seaice.nn.losses import PaperLoss
from ice.seaice.nn.paper import LAYOUTS, PaperNetwork, Shape
from ice.seaice.nn.windows import Reader, Windows
from ice.training.batches import Examples
from ice.training.group import best_device
from ice.training.tuning import compute_dtype, seeded
from tools.bench import unet
from tools.bench.problem import CELLS, CHANNELS, GRID

TOLERANCE = 0.05
LOSS_SCALE = 256  # as in training, or small gradients would vanish in float16


def noise(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Reader:
    with seeded(len(shape)):
        months = torch.rand(5, *shape).to(device, dtype)
    return lambda month: months[month % 5]


def problem(name: str, device: torch.device, dtype: torch.dtype) -> tuple[torch.nn.Module, Examples]:
    """Build a plain network with its loss, and examples for it."""
    if name == "unet":
        return unet.network(dtype), unet.crops(device, 2)
    shape = Shape(12 if LAYOUTS[name].recurrent else 1, *GRID, CHANNELS, 1, CELLS)
    inputs, targets = noise((*GRID, CHANNELS), device, dtype), noise((CELLS + 2,), device, torch.float32)
    examples = Windows(inputs, targets, range(2), range(99), shape.window, 1)
    return PaperLoss(PaperNetwork(LAYOUTS[name], shape), 1.0, 1.0), examples


def gradient(name: str, device: torch.device, dtype: torch.dtype, is_plain: bool = False) -> torch.Tensor:
    with seeded(0):
        model, examples = problem(name, device, dtype)
        for module in model.modules():
            if isinstance(module, torch.nn.Linear | torch.nn.Conv2d) and not module.weight.any():
                module.reset_parameters()  # zeros would hide every gradient behind them
    model = model if is_plain else accelerated(model)
    (LOSS_SCALE * model.to(device)(*examples.read([0, 1], 0)).sum()).backward()
    return torch.cat([weights.grad.flatten().cpu() for weights in model.parameters() if weights.grad is not None])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["unet", "multitask_cnn", "multitask_convlstm", "cnn", "convlstm"])
    parser.add_argument("--device", type=torch.device, default=best_device())
    parser.add_argument("--precision", nargs="+", default=["auto"])
    arguments = parser.parse_args()
    errors = []
    for name in arguments.names:
        reference = gradient(name, torch.device("cpu"), torch.float32, is_plain=True)
        for dtype in (compute_dtype(precision, arguments.device) for precision in arguments.precision):
            errors.append(float((gradient(name, arguments.device, dtype) - reference).norm() / reference.norm()))
            print(f"{name:20} {dtype} on {arguments.device} differs by {errors[-1]:.1%}", flush=True)
    return max(errors) < TOLERANCE


if __name__ == "__main__":
    sys.exit(not main())
