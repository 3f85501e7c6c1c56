"""The machine's limit for each case: the work that its method cannot avoid, at the best rate measured here and now.

Start-up, memory traffic and all else are taken as free, so no program reaches it.
"""

import json
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from ice.core.runtime import allocator
from ice.core.runtime.machine import available_cpus
from ice.training.tuning import compute_dtype
from tools.bench import unet
from tools.bench.measure import Measured, Setup, timed
from tools.bench.problem import CELLS, CHANNELS, FORECASTS, GRID, window_of

TRIES = 5  # of a rate, whose best counts
_DENSE_WEIGHTS = 256 * (10_304 + CELLS)  # of the two wide layers, which are nearly all of the paper's network


def paper_training(setup: Setup, name: str, size: str) -> Measured:
    """Count a sample's products, forwards and backwards, and its share of one pass of Adam."""
    of_month, of_state, of_rest = _paper_operations(name)
    operations = window_of(name) * 2 * of_month + (window_of(name) - 1) * 3 * of_state + 3 * of_rest
    limit = _arithmetic(setup, operations)
    return Measured([limit.seconds[0] + _adam_seconds(setup) / int(size)], {}, limit.notes)


def hindcast(setup: Setup) -> Measured:
    """Count the products of all the forecasts, with each month's input convolved only once."""
    name = "multitask_convlstm"
    (of_month, of_state, of_rest), window = _paper_operations(name), window_of(name)
    return _arithmetic(setup, (FORECASTS + window - 1) * of_month + FORECASTS * ((window - 1) * of_state + of_rest))


def unet_steps(setup: Setup, count: int = 1) -> Measured:
    """Count the products of training steps of the default network."""
    batch = unet.crops(torch.device("cpu"), 1).read(range(unet.BATCH), 0)
    with FlopCounterMode(display=False) as counter:
        unet.network(torch.float32)(*batch).mean().backward()
    return _arithmetic(setup, count * counter.get_total_flops())


def default_run(setup: Setup) -> Measured:
    """Count the training steps of the run that ice has just made: one for each start in each epoch."""
    import xarray as xr

    from ice.seaice.models.unet import FURTHER_EPOCHS

    model = setup.folder / "default-run/models/unet"
    recipe = json.loads((model / "settings.json").read_text())
    losses = xr.load_dataset(model / "fitted.nc").loss.sel(period="validation").to_numpy()
    (first, last_trained), last = recipe["train"], recipe["validation"][1]
    first_starts, later_starts = (12 * (end + 1 - first) - recipe["window"] for end in (last_trained, last))
    return unet_steps(setup, len(losses) * first_starts + FURTHER_EPOCHS * (1 + int(losses.argmin())) * later_starts)


def melt_training(setup: Setup) -> Measured:
    """Count the products of every map with every other, in float32 on the CPU."""
    from tools.bench import melt_problem

    operations = melt_problem.SAMPLES**2 * math.prod(melt_problem.GRID.shape)
    return _arithmetic(Setup(setup.folder, "cpu"), operations, torch.float32)


def inflating(setup: Setup, pattern: str, share: str = "1") -> Measured:
    """Time reading and inflating the files' chunks on all cores, and take the `share` of them that the case needs.

    Links to one file are timed once, and count by their bytes.
    """
    paths = list(setup.folder.glob(pattern))
    distinct = list({path.stat().st_ino: path for path in paths}.values())
    copies = sum(path.stat().st_size for path in paths) / sum(path.stat().st_size for path in distinct)
    cores = available_cpus()
    jobs = [(path, slice(core, None, cores)) for path in distinct for core in range(cores)]
    with ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as pool:
        seconds, sizes = min(timed(lambda: list(pool.map(_inflate, jobs))) for _ in range(3))
    return Measured([seconds * copies * float(share)], {}, {"GB/s": sum(sizes) / seconds / 1e9})


def _inflate(job: tuple[Path, slice]) -> int:
    import deflate
    import h5py

    allocator.keep_some()
    (path, part), inflated = job, 0
    with h5py.File(path, locking=False) as file:
        for data in (one for one in file.values() if getattr(one, "compression", None) == "gzip"):
            size = math.prod(data.chunks) * data.dtype.itemsize
            for box in list(data.iter_chunks())[part]:
                _, stored = data.id.read_direct_chunk(tuple(side.start for side in box))
                inflated += len(deflate.zlib_decompress(stored, size))
    return inflated


def _paper_operations(name: str) -> tuple[int, int, int]:
    """Count a forward pass's operations: on one month's input, on one recurrent state, and in all later layers."""
    is_recurrent = window_of(name) > 1
    of_channel = 2 * 25 * math.prod(GRID) * (32 if is_recurrent else 8)
    second = [side // 4 - 4 for side in GRID]
    third = [side // 4 - 4 for side in second]
    convolutions = 2 * 25 * (math.prod(second) * 8 * 128 + math.prod(third) * 128 * 32)
    return CHANNELS * of_channel, 8 * of_channel * is_recurrent, convolutions + 2 * _DENSE_WEIGHTS


def _arithmetic(setup: Setup, operations: float, dtype: torch.dtype | None = None) -> Measured:
    """Time the operations at the rate of a large product of matrices, by default in the networks' precision."""
    device = torch.device(setup.device)
    side = 2048 if device.type == "cpu" else 16_384
    matrix = torch.randn(side, side, device=device).to(dtype or compute_dtype("auto", device))
    products = [lambda: float((matrix @ matrix)[0, 0])]
    if device.type == "cpu" and matrix.dtype == torch.float32:  # either library may be the faster
        products.append(lambda: float((matrix.numpy() @ matrix.numpy())[0, 0]))
    rate = 2 * side**3 / min(timed(product)[0] for product in products for _ in range(TRIES))
    return Measured([operations / rate], {}, {"TFLOP/s": rate / 1e12})


def _adam_seconds(setup: Setup) -> float:
    weights = torch.zeros(_DENSE_WEIGHTS, device=setup.device)
    weights.grad = torch.ones_like(weights)
    optimiser = torch.optim.Adam([weights], fused=True)
    return min(timed(lambda: (optimiser.step(), float(weights[0])))[0] for _ in range(TRIES))
