"""The default network's training step: ice's real loop, and the plain network in a usual PyTorch loop."""

import numpy as np
import torch

from ice.seaice.nn.cache import MapCache, MapReader
from ice.seaice.nn.correction import CorrectionLoss
from ice.seaice.nn.crops import Crops, Sources
from ice.seaice.nn.unet import UNet
from ice.training.batches import Examples
from ice.training.group import Alone, Group
from ice.training.loop import Schedule, fit
from ice.training.tuning import compute_dtype, seeded, tune_process
from tools.bench.measure import Measured, Setup, Stopwatch, timed
from tools.bench.problem import CHECKED_STEPS, GRID

BATCH, LEADS = 8, 6
RATE, WEIGHT_DECAY, LARGEST_GRADIENT = 1e-3, 0.3, 1.0


def crops(device: torch.device, starts: int) -> Crops:
    """Generate examples of noise, eight for each start."""
    noise = np.random.default_rng(0).random((7, *GRID), np.float32)

    def reader(offset: int) -> MapReader:
        return lambda month: noise[(month + offset) % len(noise)]

    cache = MapCache(GRID, device, 4 * starts + 100, 1e9)
    sources = Sources(reader(0), reader(1), reader(2), reader(3), [], reader(0), LEADS, cache)
    return Crops(sources, range(starts), range(10**6), np.ones(GRID), seed=0)


def network(dtype: torch.dtype) -> CorrectionLoss:
    with seeded(0):
        return CorrectionLoss(UNet(torch.full((12, LEADS), 0.5), 0, dtype))


def _starts(setup: Setup) -> int:
    """Choose an epoch of some seconds on a CPU, and one of the real record's length on a GPU."""
    return 60 if setup.device == "cpu" else 400


def train(model: CorrectionLoss, examples: Examples, epochs: int, group: Group) -> np.ndarray:
    """Train with ice's loop, and return each epoch's loss."""
    schedule = Schedule(epochs, BATCH, RATE, epochs, 0, np.inf, False, 0, WEIGHT_DECAY, LARGEST_GRADIENT)
    return np.array(fit(model, examples, None, schedule, group))[:, 0]


def ours(setup: Setup) -> Measured:
    """Time a step of the real loop after its first epoch, with the cutting of crops."""
    group = Alone(device=torch.device(setup.device))
    model = network(compute_dtype("auto", group.device))
    warming, losses = timed(lambda: train(model, crops(group.device, 1), CHECKED_STEPS, group))
    watch = Stopwatch(crops(group.device, _starts(setup)))
    train(model, watch, 5, group)
    return Measured(watch.step_seconds(BATCH), {"fall in loss": losses[0] - losses[1:]}, {"first steps, s": warming})


def plain(setup: Setup, way: str) -> Measured:
    """Time a step with its batch ready on the device. `way` is eager, or a mode of `torch.compile`."""
    device = torch.device(setup.device)
    tune_process(device)
    model = network(compute_dtype("auto", device)).to(device)
    if way != "eager":
        model.compile(mode=way)
    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
    batches = [crops(device, 1).read(range(BATCH), epoch) for epoch in range(CHECKED_STEPS)]

    def step(number: int) -> torch.Tensor:
        loss = model(*batches[number % len(batches)]).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), LARGEST_GRADIENT, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    warming, losses = timed(lambda: np.array([float(step(number)) for number in range(CHECKED_STEPS)]))
    steps = _starts(setup)
    seconds = [timed(lambda: float([step(number) for number in range(steps)][-1]))[0] / steps for _ in range(3)]
    return Measured(seconds, {"fall in loss": losses[0] - losses[1:]}, {"first steps, s": warming})
