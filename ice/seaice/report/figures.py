"""Draw the report's curves: errors, skill, extent and reliability. Each forecaster has the look of `line_style`."""

import calendar
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from ice.seaice.report.styles import line_style
from ice.seaice.verification.scores import pooled

EXTENT_LABEL, LEAD_LABEL = "Extent (million km²)", "Lead (months)"
ERROR_LABELS = {
    "rmse": "RMSE (percentage points)",
    "iiee": "Ice-edge error (million km²)",
    "extent_rmse": "Extent RMSE (million km²)",
}
SKILL_TITLES = {"rmse": "Concentration", "iiee": "Ice edge", "brier": "Brier score", "extent_rmse": "Extent"}
_LEGEND_LETTERS = 135  # that fit across a figure, where a key takes the room of eight
MONTH_TICKS = {"xticks": range(1, 13), "xticklabels": [name[0] for name in calendar.month_abbr[1:]]}


def scores_along(figure: Figure, errors: pd.DataFrame, axis: str) -> None:
    """Draw those of the three main scores that there are, by `lead` or by `month`."""
    scores = pooled(errors, ["forecaster", axis]).sort_index().drop("persistence")  # it would flatten the rest
    names = scores.index.unique("forecaster")
    labels = {metric: label for metric, label in ERROR_LABELS.items() if scores[metric].notna().any()}
    panels = figure.subplots(1, len(labels), squeeze=False)[0]
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        for name in names:
            axes.plot(scores[metric][name], **line_style(name))
        ticks = MONTH_TICKS if axis == "month" else {"xticks": scores.index.unique(axis)}
        axes.set(xlabel="Target month" if axis == "month" else LEAD_LABEL, ylabel=label, **ticks)
    _legend(figure, names)


def skill_by_lead(figure: Figure, skill: pd.DataFrame, reference: str) -> None:
    """Draw rows of `skill_table` with their intervals, in a panel for each metric."""
    metrics = [metric for metric in SKILL_TITLES if metric in set(skill.metric)]
    panels = figure.subplots(1, len(metrics), squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        curves = skill[skill.metric == metric].groupby("forecaster")
        for (name, own), shift in zip(curves, _side_by_side(len(curves), 0.5), strict=True):
            percent = 100 * own[["skill", "skill_low", "skill_high"]].to_numpy().T
            _with_bars(axes, own.lead + shift, percent, line_style(str(name)))
        axes.axhline(0, color=line_style(reference)["color"], linewidth=0.8, zorder=1)
        axes.set(title=SKILL_TITLES[metric], xlabel=LEAD_LABEL)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
        axes.set_xlim(0.5, skill.lead.max() + 0.5)
    panels[0].set_ylabel("Error removed (%)")
    zero = Line2D([], [], color=line_style(reference)["color"], linewidth=0.8, label=reference)
    _legend(figure, skill.forecaster.unique(), zero)


def extents(figure: Figure, observed: pd.Series, forecasts: Mapping[str, xr.Dataset]) -> None:
    """Draw extent over `time`, as in the paper's Figure 5.1, and its errors with the first forecaster's interval."""
    above, below = figure.subplots(2, sharex=True)
    observed = observed.asfreq("MS")
    for place, (name, forecast) in enumerate(forecasts.items()):
        own, style = forecast.to_dataframe().reindex(observed.index), line_style(name) | {"zorder": 3 - place / 100}
        if len(observed) > 60:
            style["marker"] = ""
        above.plot(own.extent, **style)
        below.plot(own.extent - observed, **style)
        if place == 0 and "extent_low" in own:
            for axes, base in ((above, 0), (below, observed)):
                low, high = own.extent_low - base, own.extent_high - base
                axes.fill_between(observed.index, low, high, color=style["color"], alpha=0.2, linewidth=0)
    (dots,) = above.plot(observed, "k.", markersize=3, label="observed", zorder=4)
    below.axhline(0, color="black", linewidth=0.5)
    above.set_ylabel(EXTENT_LABEL)
    below.set(xlabel="Target month", ylabel="Forecast less observed\n(million km²)")
    _legend(figure, forecasts, dots)


def extent_by_year(figure: Figure, observed: pd.Series, forecast: xr.Dataset, name: str) -> None:
    """Draw one calendar month's extent in each year, as forecast from the longest lead to the shortest."""
    axes, years = figure.subplots(), observed.index.year.to_numpy()
    leads = forecast.sizes["lead"]
    places = years[:, None] - _side_by_side(leads, 0.8)
    ends = [forecast.get(key, forecast.extent).to_numpy().ravel() for key in ("extent", "extent_low", "extent_high")]
    _with_bars(axes, places.ravel(), ends, line_style(name) | {"linestyle": "none"})
    lines = axes.hlines(observed, years - 0.42, years + 0.42, color="black", linewidth=1, label="observed")
    axes.set(xlabel="Year", ylabel=f"{observed.index[0]:%B} extent (million km²)")
    axes.set_title(f"Leads {leads} to 1, from left to right in each year" if leads > 1 else "Lead 1")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.ticklabel_format(useOffset=False)
    _legend(figure, [name], lines)


def reliability(figure: Figure, table: pd.DataFrame, leads: Sequence[int]) -> None:
    """Draw rows of `reliability_table` for each of `leads`, above the number of cells in each bin."""
    panels = figure.subplots(2, len(leads), sharex=True, sharey="row", squeeze=False, height_ratios=(3, 1))
    for (above, below), lead in zip(panels.T, leads, strict=True):
        (diagonal,) = above.plot([0, 1], [0, 1], color="black", linewidth=0.5, label="perfectly reliable")
        for name, own in table[table.lead == lead].groupby("forecaster"):
            above.plot(own.probability, own.frequency, **line_style(str(name)))
            below.plot(own.probability, own.cells, **line_style(str(name)))
        above.set(title=f"Lead {lead}", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        below.set(xlabel="Forecast chance of ice", yscale="log")
        below.yaxis.set(minor_locator=NullLocator(), major_formatter="{x:,.0f}")
    panels[0, 0].set_ylabel("Observed frequency of ice")
    fewest = table.cells[table.lead.isin(leads)].min()
    panels[1, 0].set(ylabel="Cells", ylim=(0.8 * 10 ** np.floor(np.log10(fewest)), None))
    _legend(figure, table.forecaster.unique(), diagonal)


def _with_bars(axes: Axes, x: np.ndarray, values: Iterable[np.ndarray], style: dict[str, Any]) -> None:
    """Draw estimates with their intervals. `values` are the estimates, the low ends and the high ends."""
    middle, low, high = values
    axes.vlines(x, low, high, color=style["color"], linewidth=0.7)
    axes.plot(x, middle, **style)


def _side_by_side(count: int, width: float) -> np.ndarray:
    """Give the shifts that spread `count` marks over `width`, so that their bars do not hide one another."""
    return width * ((np.arange(count) + 0.5) / count - 0.5)


def _legend(figure: Figure, names: Iterable[str], *others: Artist) -> None:
    handles = [*(Line2D([], [], label=name, **line_style(name)) for name in names), *others]
    labels = [str(handle.get_label()) for handle in handles]
    columns = int(np.clip(_LEGEND_LETTERS // (max(map(len, labels)) + 8), 1, 5))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)
