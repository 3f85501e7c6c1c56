"""ice's side of the melt training case."""

import numpy as np
import pandas as pd

from ice.melt.emulator.network import Networks
from ice.melt.emulator.samples import Samples
from ice.melt.emulator.validation import Trainer, side_by_side
from ice.melt.settings import Fitting
from tools.bench import melt_problem
from tools.bench.measure import Measured, Setup, peak_gb, timed


def _samples() -> tuple[Samples, np.ndarray]:
    maps, melt, trained = melt_problem.generated()
    rows = pd.DataFrame({"model": "", "experiment": "", "member": "", "year": range(len(melt)), "target": melt})
    return Samples(maps, rows, melt_problem.GRID, np.zeros(maps.shape[1]), generated=True), trained


def nested(setup: Setup) -> Measured:
    """All the fitting of `ice melt train`: 150 networks, for an error that no choice has flattered."""
    samples, _ = _samples()
    seconds, (_, held_out) = timed(lambda: Trainer(samples, Fitting()).run())
    error = np.sqrt(np.mean(np.square(held_out.network - samples.rows.target)))
    return Measured([seconds], {"error": error}, {"error, Gt/yr": error, "peak GB": peak_gb()})


def one_split(setup: Setup) -> Measured:
    """What the peer does, but for all eight penalties, and with five networks in the end.

    `ice melt train` does it for each fold of its nested validation, which `nested` times.
    """
    samples, trained = _samples()
    maps, melt = samples.anomalies, samples.rows.target.to_numpy()

    def fit() -> Networks:
        trainer, fitting, kept = Trainer(samples, Fitting()), Fitting(), np.flatnonzero(trained)
        components = trainer.inputs.components(kept)
        with side_by_side() as mapper:
            tried = trainer.try_penalties(components, kept, mapper)["network"]
            best = np.square(tried - melt)[:, ~trained].sum(axis=1).argmin()
            return trainer.ensemble(components, kept, fitting.penalties[best], mapper)

    seconds, networks = timed(fit)
    error = np.sqrt(np.mean(np.square(networks.predict(maps) - melt)[~trained]))
    return Measured([seconds], {"error": error}, {"error, Gt/yr": error, "peak GB": peak_gb()})
