"""A baseline: the mean over the baseline years of all historical members of one model and physics variant."""

import math
from collections.abc import Iterable

import numpy as np

LEAST_SHARE = 0.9  # of a period's years, for its mean to be sound: 18 of 20


def years_of(period: tuple[int, int]) -> range:
    return range(period[0], period[1] + 1)


def fewest_years(period: tuple[int, int]) -> int:
    return math.ceil(LEAST_SHARE * len(years_of(period)) - 1e-9)


def no_baseline(baseline: tuple[int, int]) -> str:
    return f"its model has no usable historical run in the baseline years {baseline[0]}-{baseline[1]}"


def baseline_mean(historical: Iterable[tuple[int, np.ndarray]], baseline: tuple[int, int]) -> np.ndarray | None:
    """Average the (year, values) pairs of all members, or return None if they cover too few of the baseline's years."""
    total, years = np.zeros(()), []
    for year, values in historical:
        if year in years_of(baseline) and not np.isnan(values).any():
            total = total + values
            years.append(year)
    return total / len(years) if len(set(years)) >= fewest_years(baseline) else None
