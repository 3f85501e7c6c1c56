"""The tables by which models are weighted and screened."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.sources.io.tables import Table


def read_weights(given: dict[str, float] | Path, models: Collection[str]) -> dict[str, float]:
    """Return a weight for each of `models`, matched in any letter case.

    A mapping adjusts a few models, and the others weigh 1. A table's weights may be on any scale, so it
    must have every model.
    """
    known = {model.casefold() for model in models}
    if isinstance(given, dict):
        weights = {model.casefold(): weight for model, weight in given.items()}
        if unknown := weights.keys() - known:
            raise InputError(
                "report.weights", f"'{min(unknown)}' is no projected model", "See inventory.csv for the names"
            )
        return {model: weights.get(model.casefold(), 1.0) for model in models}

    table = Table(given, ("model", "weight"))
    names, values = table.names("model").str.casefold(), table.numbers("weight")
    table.refuse("weight", ~(values >= 0), "is not zero or more")
    table.refuse("model", names.duplicated(), "is there twice")
    weights = dict(zip(names, values, strict=True))
    if lacking := sorted(model for model in models if model.casefold() not in weights):
        raise InputError(given, f"has no weight for {', '.join(lacking)}", "Add them; a weight of 0 leaves a model out")
    return {model: weights[model.casefold()] for model in models}


def read_model_values(path: Path, column: str, models: Collection[str]) -> dict[str, float]:
    """Read one number, such as the climate sensitivity, for those of `models` that have it, in any letter case."""
    column = re.sub(r"[\s-]+", "_", column)
    table = Table(path, ("model", column))
    rows = pd.DataFrame({"model": table.names("model").str.casefold(), "value": table.measurements(column)})
    rows = rows.dropna().drop_duplicates()
    table.refuse("model", rows.model.duplicated(), "is there twice, with different values")
    values = dict(rows.to_numpy())
    return {model: values[model.casefold()] for model in models if model.casefold() in values}


def read_assessed_warming(path: Path, period: tuple[int, int]) -> pd.DataFrame:
    """Read the 5th, 50th and 95th percentiles of warming in kelvin, as each experiment's mean over the period."""
    columns = ["q05_k", "best_k", "q95_k"]
    table = Table(path, ("experiment", "year", *columns))
    rows = pd.DataFrame({column: table.measurements(column) for column in columns})
    rows["experiment"] = [Run.named("", name, "").experiment for name in table.names("experiment")]
    rows["year"] = table.whole_numbers("year", 0, 9999)
    rows = rows[rows.year.between(*period)].dropna().drop_duplicates()
    table.refuse("year", rows.duplicated(["experiment", "year"]), "is there twice for one experiment")
    table.refuse("best_k", ~rows.best_k.between(rows.q05_k, rows.q95_k, "neither"), "is not between q05_k and q95_k")
    by_experiment = rows.groupby("experiment")
    # One row for the middle of the period will do, but the years of one end of it will not.
    is_centred = (by_experiment.year.mean() - sum(period) / 2).abs() <= 1
    if not is_centred.any():
        raise InputError(path, f"does not cover the years {period[0]}-{period[1]}", "Add them, or change report.period")
    return by_experiment[columns].mean()[is_centred]
