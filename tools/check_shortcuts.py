"""Measure what bfloat16 and batches of paired windows cost in validation error, on a real record.

    python tools/check_shortcuts.py CUBE [--every 4] [--seeds 0 1 2] [--gaps 2 4]

CUBE is the `cube.zarr` of the NSIDC-0051 record. Every fourth row and column is kept, so that many trainings fit
in minutes. Nothing after 2012 is read.
"""

import argparse
from pathlib import Path

import pandas as pd

from ice.core import months
from ice.seaice.cube import open_cube
from ice.seaice.kinds import forecaster_class
from ice.seaice.nn.kernels import FusedConvLSTM
from ice.seaice.nn.paper import LAYOUTS
from ice.seaice.recipe import Recipe, Training
from ice.seaice.record import Record


def validation_loss(record: Record, name: str, **changes: object) -> float:
    training = Training.model_validate({"epochs": 10, **changes})
    years = {"train": (1979, 2008), "validation": (2009, 2012), "cutoff": "2012-12"}
    recipe = Recipe.model_validate({"name": name, "kind": name, "leads": 1, "training": training, **years})
    fitted = forecaster_class(name).fit(recipe, record).fitted
    return float(fitted.loss.sel(period="validation").min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cube", type=Path)
    parser.add_argument("--every", type=int, default=4)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(6))
    parser.add_argument("--gaps", type=int, nargs="+", default=[LAYOUTS["multitask_convlstm"].pair_gap])
    arguments = parser.parse_args()
    unpaired = [("float32", 0), ("bfloat16", 0)]
    paired = [("bfloat16", gap) for gap in arguments.gaps]
    FusedConvLSTM.fuse_from = 0  # as on the full grid
    thinned = dict.fromkeys("yx", slice(None, None, arguments.every))
    record = Record(open_cube(arguments.cube).isel(thinned).load()).until(months.number(2012, 12))
    rows = []
    for seed in arguments.seeds:
        for name, variants in (("multitask_convlstm", unpaired + paired), ("multitask_cnn", unpaired)):
            for precision, pair_gap in variants:
                loss = validation_loss(record, name, precision=precision, pair_gap=pair_gap, seed=seed)
                rows.append((name, precision, pair_gap, loss))
                print(seed, *rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["network", "precision", "pair_gap", "loss"])
    print(table.groupby(["network", "precision", "pair_gap"], sort=False).loss.agg(["mean", "sem"]))


if __name__ == "__main__":
    main()
