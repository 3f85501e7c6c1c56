"""Compare the forecast chance of ice with how often there was ice, in bins of that chance."""

import numpy as np
import pandas as pd

STEPS = 10  # a bin lies around each tenth, from 0 to 1
_BINS = range(STEPS + 1)
_SUMS = ("cells", "chance", "ice")
_COLUMNS = {f"{name}_in_bin_{place}": (name, place) for name in _SUMS for place in _BINS}


def reliability_sums(chance: np.ndarray, ice: np.ndarray) -> dict[str, float]:
    """Sum one forecast's cells, their chances and their ice in each bin. The two arrays are flat."""
    bins = (chance * STEPS + 0.5).astype(np.intp)
    cells, with_ice = (np.bincount(chosen, minlength=len(_BINS)) for chosen in (bins, bins[ice]))
    sums = np.concatenate([cells, np.bincount(bins, chance, len(_BINS)), with_ice])
    return dict(zip(_COLUMNS, sums.tolist(), strict=True))


def reliability_table(errors: pd.DataFrame) -> pd.DataFrame:
    """Give a row for each `forecaster`, `lead` and bin of chance, from `low` to `high`, that has any `cells`.

    `probability` is the mean forecast chance in the bin, and `frequency` the share of its cells that had ice.
    """
    wide = errors.reindex(columns=list(_COLUMNS)).groupby(["forecaster", "lead"]).sum()
    wide.columns = pd.MultiIndex.from_tuples(_COLUMNS.values(), names=[None, "bin"])
    sums = wide.stack(future_stack=True).query("cells > 0").reset_index()
    return sums[["forecaster", "lead"]].assign(
        low=((sums.bin - 0.5) / STEPS).clip(lower=0),
        high=((sums.bin + 0.5) / STEPS).clip(upper=1),
        probability=sums.chance / sums.cells,
        frequency=sums.ice / sums.cells,
        cells=sums.cells.astype(int),
    )
