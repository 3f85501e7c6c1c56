"""Check each network on a device against float32 on the CPU, then time its training through the real loop.

    python tools/time_networks.py [--device cuda] [NAME ...]

It needs only PyTorch and NumPy. Inputs are generated noise on the full grid, with ten channels. "plain" is the
same network in float32 with no compiled kernel and no squares of cells.
"""

import argparse
import copy
import sys
import time
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from ice.seaice import unet
from ice.seaice.convlstm import ConvLSTM
from ice.seaice.losses import PaperLoss
from ice.seaice.networks import LAYOUTS, Shape, build_network
from ice.seaice.windows import Reader, Windows
from ice.training.batches import Examples
from ice.training.group import Alone
from ice.training.loop import Schedule, fit
from ice.training.tuning import compute_dtype, seeded

GRID, CELLS, CHANNELS = (448, 304), 67_928, 10
BATCHES = {"unet": 8, "multitask_cnn": 32}


def noise(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Reader:
    with seeded(len(shape)):
        months = torch.rand(5, *shape).to(device, dtype)
    return lambda month: months[month % 5]


def problem(
    name: str, device: torch.device, dtype: torch.dtype, fuse: bool, count: int
) -> tuple[torch.nn.Module, Examples]:
    """A network with its loss, and `count` examples for it."""
    model: torch.nn.Module
    examples: Examples
    if name == "unet":
        with seeded(0):
            model = unet.UNetLoss(unet.UNet(torch.full((12, 6), 0.5), 0, dtype))
        maps, none = noise(GRID, device, torch.float16), noise((*GRID, 0), device, torch.float16)
        windows = Windows(maps, maps, range(max(1, count // unet.CROPS_A_START)), range(10**6), unet.WINDOW, 6)
        sources = unet.Sources(maps, lambda month: maps(month + 1), maps, none, maps(0) > 0.5)
        examples = unet.Crops(windows, sources, np.arange(1.0, 1 + np.prod(GRID)))
    else:
        shape = Shape(12 if LAYOUTS[name].recurrent else 1, *GRID, CHANNELS, 1, CELLS)
        model = PaperLoss(build_network(name, shape, seed=0), 1.0, 1.0)
        inputs, targets = noise((*GRID, CHANNELS), device, dtype), noise((CELLS + 2,), device, torch.float32)
        examples = Windows(inputs, targets, range(count), range(10**6), shape.window, 1)
    with seeded(0):
        for module in model.modules():
            if isinstance(module, ConvLSTM) and not fuse:
                module.fuse_from, module.block = sys.maxsize, 1
            elif isinstance(module, torch.nn.Linear | torch.nn.Conv2d) and not module.weight.any():
                module.reset_parameters()  # zeros would hide every gradient behind them
    return model.to(device), examples


def gradient(name: str, device: torch.device, dtype: torch.dtype, fuse: bool) -> torch.Tensor:
    model, examples = problem(name, device, dtype, fuse, 1)
    model(*examples.read([0], 0)).sum().backward()
    return torch.cat([weights.grad.flatten().cpu() for weights in model.parameters() if weights.grad is not None])


def seconds_a_sample(name: str, device: torch.device, dtype: torch.dtype, fuse: bool) -> float:
    batch = BATCHES.get(name, 4)
    steps = (40 if device.type == "cuda" else 2) * (10 if name == "unet" else 1)
    model, examples = problem(name, device, dtype, fuse, batch * steps)
    times = []
    for _ in range(4):  # the first one compiles and warms up
        trained, began = copy.deepcopy(model), time.perf_counter()
        fit(trained, examples, None, Schedule(1, batch, 1e-4, 1, 0, np.inf), Alone(device=device))
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:])) / len(examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["unet", "multitask_cnn", "multitask_convlstm", "cnn", "convlstm"])
    parser.add_argument("--device", type=torch.device, default=Alone().device)
    arguments = parser.parse_args()
    device, tuned = arguments.device, compute_dtype("auto", arguments.device)
    print(
        torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads", tuned
    )
    print("network             gradient error: float32, tuned    ms a sample: plain, tuned")
    for name in arguments.names:
        reference = gradient(name, torch.device("cpu"), torch.float32, fuse=False)
        paths = ((torch.float32, False), (tuned, True))
        errors = [float((gradient(name, device, *path) - reference).norm() / reference.norm()) for path in paths]
        times = [1000 * seconds_a_sample(name, device, *path) for path in paths]
        print(f"{name:20}{errors[0]:23.1e}{errors[1]:9.1e}{times[0]:20.2f}{times[1]:9.2f}", flush=True)


if __name__ == "__main__":
    main()
