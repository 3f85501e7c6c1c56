"""The sentences that answer the question, with all that a reader must know before quoting them."""

import pandas as pd

from ice.core.runs import HISTORICAL
from ice.melt.report.scenarios import scenario_name
from ice.melt.sea_level import FIRST_YEAR

MUCH_EXTRAPOLATED = 0.1  # of the period's years


def change_sentence(summary: pd.DataFrame, words: str, period: tuple[int, int]) -> str:
    """State each scenario's mean change, from one target's rows of the summary."""
    reached = _reached(summary)
    if reached.empty:
        return f"No scenario run covers {period[0]}-{period[1]}; report.period chooses other years."
    changes = ", ".join(
        f"{row.mean:+.0f}{f' ± {row.model_sd:.0f}' if row.models > 1 else ''} under {scenario_name(row.experiment)}"
        for row in reached.itertuples()
    )
    spread = " Each spread is the standard deviation over models." if (reached.models > 1).any() else ""
    return f"From {summary.period.iloc[0]} to {period[0]}-{period[1]}, {words} changes by {changes}, in Gt/yr.{spread}"


def sea_level_sentence(percentiles: pd.DataFrame, words: str, year: int) -> str:
    """State the median and the 90% range in one year, or nothing if no scenario reaches it."""
    ranges = ", ".join(
        f"{row.q50:z.0f} mm ({row.q05:z.0f} to {row.q95:z.0f}) under {scenario_name(row.experiment)}"
        for row in percentiles[percentiles.year == year].itertuples()
    )
    return ranges and (
        f"From {FIRST_YEAR} to {year}, Greenland's {words} adds to sea level {ranges}. These are medians with their "
        "5th to 95th percentiles, over models, members and the emulator's error."
    )


def extrapolation_sentence(summary: pd.DataFrame) -> str:
    """Say under which scenarios much of the period lies beyond the training data, or nothing."""
    reached = _reached(summary)
    much = reached[reached.outside_share >= MUCH_EXTRAPOLATED]
    shares = ", ".join(f"{row.outside_share:.0%} under {scenario_name(row.experiment)}" for row in much.itertuples())
    return shares and f"Of the period's years, these shares are extrapolated beyond the training data: {shares}."


def _reached(summary: pd.DataFrame) -> pd.DataFrame:
    return summary[(summary.experiment != HISTORICAL) & (summary.models > 0)]
