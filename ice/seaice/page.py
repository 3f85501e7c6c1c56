"""The sea-ice report: how good each forecaster is on the test years, beside the baselines."""

import calendar
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ice.core import months
from ice.report.page import Page
from ice.seaice.record import Record
from ice.seaice.settings import Split
from ice.seaice.verify import pooled_scores, score_summary, score_table

REFERENCE = "damped_persistence"


def write_page(
    path: Path, errors: pd.DataFrame, hindcasts: Mapping[str, xr.Dataset], record: Record, split: Split
) -> None:
    page = Page(f"Sea-ice forecasts for {split.test[0]}-{split.test[1]}", bool(record.cube.attrs["generated"]))
    scores = score_summary(score_table(errors))
    lead = int(scores.lead.min())
    rmse = scores[scores.lead == lead].set_index("forecaster").rmse
    best = rmse.idxmin()
    rival = rmse.drop(best).idxmin() if best == REFERENCE else REFERENCE
    page.text(
        f"At lead {lead}, {best} has the lowest error in concentration: {rmse[best]:.2f} percentage points, "
        f"against {rmse[rival]:.2f} for {rival}."
    )
    page.table(
        scores,
        "Lower is better. rmse and mae are in percentage points over observed water cells; rmse_all_cells divides by "
        "every cell, land too. iiee is the area on the wrong side of the 15% edge. It and the errors of extent "
        f"against {record.cube.extent.source} are in million km².",
    )

    first = errors.xs(lead, level="lead")
    with page.figure(f"Error at lead {lead}, by the calendar month of the target.") as figure:
        _seasonal_errors(figure, first)
    with page.figure(f"Observed extent, and each forecaster's error at lead {lead}.", 5) as figure:
        _extents(figure, first, record)
    time = record.cube.map_extent.sel(time=first.loc[best].index.to_numpy()).idxmin().to_numpy()
    month = int(months.from_times(time))
    with page.figure(f"{months.label(month)}, the test month with the least ice, at lead {lead}.", 4.2) as figure:
        _maps(figure, record, month, hindcasts[best].siconc.sel(time=time, lead=lead).to_numpy(), best)

    page.heading("Inputs")
    gaps = [month for month in range(record.first, record.last) if month not in record.observed]
    page.text(
        f"The record runs from {months.label(record.first)} to {months.label(record.last)}"
        + (f", with no usable map for {months.listing(gaps, 24)}" if gaps else "")
        + f". Networks are trained on {split.train[0]}-{split.train[1]} and stopped on "
        f"{split.validation[0]}-{split.validation[1]}. Baselines are fitted on all years before {split.test[0]}."
    )
    page.write(path)


def _seasonal_errors(figure: Figure, errors: pd.DataFrame) -> None:
    panels = figure.subplots(1, 2)
    for name, own in errors.groupby("forecaster", sort=False):
        by_month = own.groupby(own.index.get_level_values("time").month)
        scores = pd.DataFrame({month: pooled_scores(cases) for month, cases in by_month}).T
        panels[0].plot(scores.rmse, marker=".", label=name)
        panels[1].plot(scores.iiee, marker=".")
    for axes, label in zip(panels, ("RMSE (percentage points)", "Ice-edge error (million km²)"), strict=True):
        axes.set(
            ylabel=label,
            ylim=(0, None),
            xticks=range(1, 13),
            xticklabels=[name[0] for name in calendar.month_abbr[1:]],
        )
    figure.legend(loc="outside lower center", ncols=4)


def _extents(figure: Figure, errors: pd.DataFrame, record: Record) -> None:
    above, below = figure.subplots(2, sharex=True)
    for name, own in errors.groupby("forecaster", sort=False):
        below.plot(own.extent_error.droplevel("forecaster").asfreq("MS"), label=name, linewidth=1)
    times = errors.index.get_level_values("time")
    above.plot(record.cube.extent.sel(time=slice(times.min(), times.max())).to_series(), "k.-")
    below.axhline(0, color="black", linewidth=0.5)
    above.set_ylabel("Extent (million km²)")
    below.set_ylabel("Forecast less observed (million km²)")
    figure.legend(loc="outside lower center", ncols=4)


def _maps(figure: Figure, record: Record, month: int, forecast: np.ndarray, name: str) -> None:
    observed, panels = record.read("siconc", month), figure.subplots(1, 3)
    for axes, values, title in zip(panels, (observed, forecast), ("Observed", name), strict=False):
        image = draw_map(axes, record.cube.ocean, values, title, "Blues_r", (0, 100))
    figure.colorbar(image, ax=panels[:2], label="Concentration (%)", shrink=0.7)
    image = draw_map(panels[2], record.cube.ocean, forecast - observed, "Forecast less observed", "RdBu", (-50, 50))
    figure.colorbar(image, ax=panels[2], label="Percentage points", shrink=0.7, extend="both")


def draw_map(
    axes: Axes, ocean: xr.DataArray, values: np.ndarray, title: str, colours: str, limits: tuple[float, float]
) -> AxesImage:
    """A map in the grid's own x and y, with grey land and coasts from the land mask."""
    axes.set(title=title, xticks=[], yticks=[], facecolor="0.8")
    axes.spines[:].set_visible(False)
    if not ocean.all():
        axes.contour(ocean.to_numpy(), [0.5], colors="0.3", linewidths=0.3)
    origin = "upper" if ocean.y[0] > ocean.y[-1] else "lower"
    image = axes.imshow(values, cmap=colours, vmin=limits[0], vmax=limits[1], origin=origin)  # type: ignore[arg-type]
    axes.set_ylim(image.get_extent()[2:])
    return image
