"""ice's side of the melt training case."""

import numpy as np
import pandas as pd

from ice.melt.network import Networks
from ice.melt.samples import Samples
from ice.melt.settings import Fitting
from ice.melt.validation import Trainer
from tools.bench import melt_problem
from tools.bench.measure import Measured, Setup, peak_gb, timed


def one_split(setup: Setup) -> Measured:
    """What the peer does, but for all eight penalties, and with five networks in the end.

    `ice melt train` does it for each fold of its nested validation, which tools/bench/commands.py times.
    """
    maps, melt, trained = melt_problem.generated()
    rows = pd.DataFrame({"model": "", "experiment": "", "member": "", "year": range(len(melt)), "target": melt})
    samples = Samples(maps, rows, melt_problem.GRID, np.zeros(maps.shape[1]), generated=True)

    def fit() -> Networks:
        trainer, fitting, kept = Trainer(samples, Fitting()), Fitting(), np.flatnonzero(trained)
        components = trainer.inputs.components(kept)
        tried = trainer.try_penalties(components, kept)["network"]
        best = np.square(tried - melt)[:, ~trained].sum(axis=1).argmin()
        return trainer.ensemble(components, kept, fitting.penalties[best])

    seconds, networks = timed(fit)
    error = np.sqrt(np.mean(np.square(networks.predict(maps) - melt)[~trained]))
    return Measured([seconds], {"error": error}, {"error, Gt/yr": error, "peak GB": peak_gb()})
