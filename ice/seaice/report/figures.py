"""The sea-ice figures. Maps are drawn in the grid's own x and y, with coasts from the land mask."""

import calendar
import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ice.report.figures import COLOURS
from ice.seaice.extent import ICE_EDGE
from ice.seaice.verification.scores import pooled

CONCENTRATION = {"cmap": "Blues_r", "vmin": 0, "vmax": 100}
DIFFERENCE = {"cmap": "RdBu", "vmin": -50, "vmax": 50}
PROBABILITY = {"cmap": "Purples_r", "vmin": 0, "vmax": 1}
EDGE_COLOUR = "#E69F00"
LABELS = {
    "rmse": "RMSE (percentage points)",
    "iiee": "Ice-edge error (million km²)",
    "extent_rmse": "Extent RMSE (million km²)",
}
MONTH_TICKS = {"xticks": range(1, 13), "xticklabels": [name[0] for name in calendar.month_abbr[1:]]}


def draw_map(
    axes: Axes,
    ocean: xr.DataArray,
    values: np.ndarray,
    title: str,
    scale: dict[str, Any],
    edge: np.ndarray | None = None,
) -> Any:
    """Land and the pole hole are grey. `edge` is a concentration map whose 15% line is drawn."""
    x, y = ocean.x.to_numpy(), ocean.y.to_numpy()
    axes.set(title=title, xticks=[], yticks=[], facecolor="0.8", aspect="equal")
    axes.spines[:].set_visible(False)
    image = axes.pcolorfast((x[0], x[-1]), (y[0], y[-1]), np.ma.masked_invalid(values), **scale)
    if not ocean.all():
        axes.contour(x, y, ocean.to_numpy(), [0.5], colors="0.3", linewidths=0.3)
    if edge is not None and np.nanmin(edge) < ICE_EDGE < np.nanmax(edge):
        axes.contour(x, y, edge, [ICE_EDGE], colors=EDGE_COLOUR, linewidths=0.9)
    axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    return image


def line_styles(names: list[str]) -> dict[str, dict[str, Any]]:
    """One look for each forecaster, in every figure."""
    count = len(COLOURS) - 1  # the last, yellow, is too pale for a line
    return {
        name: {"color": COLOURS[place % count], "linestyle": ("-", "--", ":")[place // count % 3]}
        for place, name in enumerate(names)
    }


def scores_along(figure: Figure, errors: pd.DataFrame, axis: str, styles: dict[str, dict[str, Any]]) -> None:
    """Draw those of the three main scores that there are, by `lead` or by `month`."""
    scores = pooled(errors, ["forecaster", axis]).sort_index().drop("persistence")  # it would flatten the rest
    labels = {metric: label for metric, label in LABELS.items() if scores[metric].notna().any()}
    panels = figure.subplots(1, len(labels), squeeze=False)[0]
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        for name in (name for name in styles if name in scores.index.unique("forecaster")):
            axes.plot(scores[metric][name], marker=".", label=name, **styles[name])
        ticks = MONTH_TICKS if axis == "month" else {"xticks": scores.index.unique(axis)}
        axes.set(xlabel="Target month" if axis == "month" else "Lead (months)", ylabel=label, ylim=(0, None), **ticks)
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def extents(figure: Figure, errors: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    """Predicted and observed extent, as in the paper's Figure 5.1, and their difference."""
    above, below = figure.subplots(2, sharex=True)
    for name, own in errors.groupby("forecaster", sort=False):
        series = own.droplevel(["forecaster", "lead", "region"]).asfreq("MS")
        above.plot(series.extent, label=name, linewidth=1, **styles[str(name)])
        below.plot(series.extent - series.observed_extent, linewidth=1, **styles[str(name)])
    above.plot(errors.observed_extent.groupby("time").first(), "k.", label="observed")
    below.axhline(0, color="black", linewidth=0.5)
    above.set_ylabel("Extent (million km²)")
    below.set_ylabel("Error (million km²)")
    figure.legend(loc="outside lower center", ncols=4)


def forecast_and_observed(
    figure: Figure, ocean: xr.DataArray, forecast: np.ndarray, observed: np.ndarray, name: str
) -> None:
    panels = figure.subplots(1, 3)
    for axes, values, title in zip(panels, (observed, forecast), ("Observed", name), strict=False):
        image = draw_map(axes, ocean, values, title, CONCENTRATION, edge=observed)
    figure.colorbar(image, ax=panels[:2], label="Concentration (%)", shrink=0.7)
    image = draw_map(panels[2], ocean, forecast - observed, "Forecast less observed", DIFFERENCE)
    figure.colorbar(image, ax=panels[2], label="Percentage points", shrink=0.7, extend="both")


def outlook_height(forecast: xr.Dataset) -> float:
    """In inches, for `outlook_maps`."""
    columns = min(6, max(3, forecast.sizes["time"]))
    return 1.0 + 10 / columns * math.ceil(forecast.sizes["time"] / 6) * (1 + ("probability" in forecast))


def outlook_maps(figure: Figure, forecast: xr.Dataset, ocean: xr.DataArray) -> None:
    """Each month's concentration and, if there is one, its chance of ice, with the forecast ice edge."""
    kinds = {"siconc": (CONCENTRATION, "Concentration (%)"), "probability": (PROBABILITY, "Chance of ice")}
    shown = [name for name in kinds if name in forecast]
    count = forecast.sizes["time"]
    panels = figure.subplots(len(shown) * math.ceil(count / 6), min(count, 6), squeeze=False).reshape(len(shown), -1)
    for name, row in zip(shown, panels, strict=True):
        for axes, step in zip(row, range(count), strict=False):
            month = forecast.isel(time=step)
            title = _month_and_extents(month) if name == "siconc" else ""
            image = draw_map(axes, ocean, month[name].to_numpy(), title, kinds[name][0], edge=month.siconc.to_numpy())
        figure.colorbar(image, ax=row[:count], label=kinds[name][1], shrink=0.8)
        for axes in row[count:]:
            axes.remove()
    figure.supxlabel(
        f"{forecast.title}. The orange line is the ice edge.\n"
        f"Extents are in million km², as {forecast.extent_source} would give them. Quote the stated one."
    )


def _month_and_extents(month: xr.Dataset) -> str:
    extents = f"stated {float(month.extent):.2f}\nmap {float(month.map_extent):.2f}"
    return f"{month.time.dt.strftime('%Y-%m').item()}\n{extents}"
