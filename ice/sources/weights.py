"""Model weights, from the settings or from a table of `model, weight`."""

from collections.abc import Collection
from pathlib import Path

from ice.core.errors import InputError
from ice.sources.io.tables import Table


def read_weights(given: dict[str, float] | Path, models: Collection[str]) -> dict[str, float]:
    """A weight for each of `models`, matched in any letter case.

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
