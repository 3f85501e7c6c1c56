"""Time U-Net trainings that share one device, each in a process of its own, as the scheduler runs them.

    python -m tools.bench.sharing [--device cuda] [PROCESSES ...]

Each training fills its cache, captures its step and runs eight epochs. Starting the processes is left out.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import torch

from ice.training.group import Alone, best_device
from ice.training.tuning import compute_dtype
from tools.bench import unet

STARTS, EPOCHS = 300, 8


def train(device: torch.device) -> None:
    torch.set_num_threads(1)
    unet.train(unet.network(compute_dtype("auto", device)), unet.crops(device, STARTS), EPOCHS, Alone(device=device))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("processes", type=int, nargs="*", default=[1, 2, 4])
    parser.add_argument("--device", type=torch.device, default=best_device())
    arguments = parser.parse_args()
    most = max(arguments.processes)
    with ProcessPoolExecutor(most, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(train, [arguments.device] * most))
        for count in arguments.processes:
            began = time.perf_counter()
            list(pool.map(train, [arguments.device] * count))
            seconds = time.perf_counter() - began
            print(f"{count} at once: {seconds:.1f} s, or {seconds / count:.2f} s a training", flush=True)


if __name__ == "__main__":
    main()
