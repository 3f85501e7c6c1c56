"""ice's side of the network cases: the real loop, examples and forecasts. It needs only PyTorch and NumPy."""

import numpy as np
import torch

from ice.seaice.nn.kernels import accelerated
from ice.seaice.nn.losses import PaperLoss
from ice.seaice.nn.paper import LAYOUTS, PaperNetwork, Shape, build_network
from ice.seaice.nn.windows import Reader, Windows, cached_months
from ice.training.group import Alone, Group
from ice.training.loop import Schedule, fit
from ice.training.tuning import compute_dtype, seeded, tune_process
from tools.bench.measure import Measured, Setup, Stopwatch, peak_gb, timed
from tools.bench.problem import (
    CELLS,
    CHANNELS,
    CHECKED_STEPS,
    FORECASTS,
    GRID,
    MONTHS,
    RATE,
    Problem,
    steps_of,
    window_of,
)

EXAMPLES = 416  # as in 35 years


def _network(setup: Setup, name: str, save: bool = True) -> PaperNetwork:
    network = build_network(name, Shape(window_of(name), *GRID, CHANNELS, 1, CELLS), seed=0)
    with seeded(0):
        for layer in network.modules():
            if isinstance(layer, torch.nn.Linear) and not layer.weight.any():
                layer.reset_parameters()  # zeros would hide any disagreement
                torch.nn.init.zeros_(layer.bias)  # and so would a bias that outweighs the input
    if save:
        np.savez(setup.folder / f"{name}.npz", *(weights.detach().numpy() for weights in network.parameters()))
    return accelerated(network).to(setup.device)


def _readers(device: torch.device) -> list[Reader]:
    problem = Problem.generated()
    targets = np.column_stack([problem.maps, problem.extents, np.zeros(MONTHS)])
    readers = [(problem.months.__getitem__, compute_dtype("auto", device)), (targets.__getitem__, torch.float32)]
    kept = [[read(month) for month in range(MONTHS)] for read in cached_months(readers, 0, device, 1e9)]
    # A long record repeats them. Each month is its own tensor, so that windows share no more than real ones would.
    return [[own[month % MONTHS][:] for month in range(EXAMPLES + MONTHS)].__getitem__ for own in kept]


def train(setup: Setup, name: str, size: str, group: Group | None = None) -> Measured:
    """Time the whole step, in seconds a sample."""
    batch, window, group = int(size), window_of(name), group or Alone(device=torch.device(setup.device))
    loss, (inputs, targets) = PaperLoss(_network(setup, name, group.rank == 0), 1.0, 1.0), _readers(group.device)

    def windows(count: int) -> Windows:
        return Windows(inputs, targets, range(window - 1, window - 1 + count), range(10**6), window, 1)

    def run(examples: Windows | Stopwatch, epochs: int) -> list[float]:
        schedule = Schedule(epochs, batch, RATE, epochs, 0, np.inf, decay=False, pair_gap=LAYOUTS[name].pair_gap)
        return [mean for mean, _ in fit(loss, examples, None, schedule, group)]

    forecast = np.array([cells[0] for cells, _ in loss.network.forecasts(inputs, windows(batch).starts)])
    warming, losses = timed(lambda: run(windows(batch), CHECKED_STEPS))
    watch = Stopwatch(windows(min(EXAMPLES, batch * steps_of(name, batch, setup))))
    run(watch, 3 if setup.device == "cpu" else 7)
    return Measured(
        [seconds / batch for seconds in watch.step_seconds(batch)],
        {"forecast": forecast, "fall in loss": losses[0] - np.array(losses[1:])},
        {"first steps, s": warming, "peak GB": peak_gb()},
    )


def hindcast(setup: Setup) -> Measured:
    """Time all the forecasts, from float32 months in memory."""
    device, months = torch.device(setup.device), torch.from_numpy(Problem.generated().months)
    network, dtype = _network(setup, "multitask_convlstm"), compute_dtype("auto", device)
    tune_process(device)

    def run() -> np.ndarray:
        forecasts = network.forecasts(lambda month: months[month].to(device, dtype), range(11, 11 + FORECASTS))
        return np.array([cells[0] for cells, _ in forecasts])

    (first, forecast), *later = (timed(run) for _ in range(3))
    return Measured(
        [seconds for seconds, _ in later], {"forecast": forecast}, {"first, s": first, "peak GB": peak_gb()}
    )
