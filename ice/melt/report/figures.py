"""The figures of Sellevold and Vizcaíno (2021), for any ensemble."""

import math

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ice.core.runs import HISTORICAL, Run
from ice.melt import ensemble
from ice.melt.emulator import Emulator
from ice.melt.uncertainty import TERMS
from ice.report.figures import COLOURS, draw_coasts

SHOWN_REGIONS = 6


def experiment_colours(experiments: xr.DataArray | pd.Series) -> dict[str, str]:
    names = sorted(set(experiments.to_numpy().tolist()) - {HISTORICAL})
    return {HISTORICAL: "black", **{name: COLOURS[place % len(COLOURS)] for place, name in enumerate(names)}}


def scenario_series(axes: Axes, series: xr.DataArray, weights: ensemble.Weights, label: str) -> None:
    """Figures 3a and 3b: the mean over models, shaded by one standard deviation."""
    mean, spread, _ = ensemble.over_models(ensemble.by_model(ensemble.by_run(series)), weights)
    for name, colour in experiment_colours(series.experiment).items():
        if name in mean.index:
            axes.plot(mean.loc[name], color=colour, label=name, linewidth=1.2)
            low, high = (mean.loc[name] + sign * spread.loc[name] for sign in (-1, 1))
            axes.fill_between(mean.columns, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.set(xlabel="Year", ylabel=label)
    axes.legend()


def uncertainty(axes: Axes, terms: pd.DataFrame, label: str) -> None:
    """Figure 3c."""
    for name, colour in zip((*TERMS, "emulator"), COLOURS, strict=False):
        if terms[name].notna().any():
            axes.plot(terms.year, terms[name], color=colour, label=name)
    axes.set(xlabel="Year", ylabel=label, ylim=(0, None))
    axes.legend()


def against_warming(axes: Axes, models: pd.DataFrame, colours: dict[str, str], label: str) -> None:
    for name, own in models.groupby("experiment"):
        axes.scatter(own.warming, own.change, color=colours[str(name)], label=name, s=16)
    axes.set(xlabel="Global warming (K)", ylabel=label)
    axes.legend()


def held_out(figure: Figure, emulators: dict[str, Emulator], label: str) -> None:
    panels = figure.subplots(1, len(emulators), squeeze=False, sharey=True)[0]
    for axes, (predictor, emulator) in zip(panels, emulators.items(), strict=True):
        samples = emulator.samples
        for method, colour in (("linear", "0.7"), ("network", COLOURS[0])):
            axes.scatter(samples.target, samples[method], s=5, color=colour, label=method)
        axes.axline((samples.target.mean(),) * 2, slope=1, color="black", linewidth=0.6)
        axes.set(title=predictor, xlabel=label)
    panels[0].set_ylabel("Held-out prediction (Gt/yr)")
    panels[0].legend()


def hidden_units(figure: Figure, features: xr.DataArray, contributions: pd.DataFrame, label: str) -> None:
    """Figure 1: each unit's part of a run's change, and its feature map."""
    layout = figure.subplot_mosaic([["series", "series"], ["1", "2"], ["3", "4"]])
    units = features.units.replace("Gt yr-1 / (", "Gt/yr per ").removesuffix(")")
    layout["series"].plot(contributions.sum(axis=1, skipna=False), color="black", label="their sum", linewidth=1)
    limit = float(abs(features).max()) or 1.0
    for unit, colour in zip(features.unit.to_numpy(), COLOURS, strict=False):
        layout["series"].plot(contributions[unit], color=colour, label=f"unit {unit}", linewidth=1)
        axes, weights = layout[str(unit)], features.sel(unit=unit)
        axes.set_title(f"unit {unit}", color=colour)
        if "region" in weights.dims:
            largest = weights.isel(region=np.argsort(abs(weights).to_numpy())[-SHOWN_REGIONS:])
            axes.barh(largest.region.to_numpy(), largest, color=colour)
            axes.set(xlim=(-1.05 * limit, 1.05 * limit), xlabel=units if unit > 2 else "")
        else:
            weights = weights.assign_coords(lon=(weights.lon + 180) % 360 - 180).sortby("lon")
            image = axes.pcolormesh(
                weights.lon, weights.lat, weights, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
            )
            draw_coasts(axes)
            axes.set_aspect("equal")
            axes.set(xlabel="Longitude (°E)" if unit > 2 else "", ylabel="Latitude (°N)" if unit % 2 else "")
    if "region" not in features.dims:
        figure.colorbar(image, ax=[layout[name] for name in "1234"], label=units)
    layout["series"].set(xlabel="Year", ylabel=label)
    layout["series"].legend(ncols=3)


def comparison(figure: Figure, pairs: dict[Run, pd.DataFrame], label: str) -> None:
    """Figure 2."""
    columns = min(3, len(pairs))
    panels = figure.subplots(math.ceil(len(pairs) / columns), columns, squeeze=False, sharey=True).ravel()
    for axes, (run, series) in zip(panels, pairs.items(), strict=False):
        axes.plot(series.reference, color="black", label="reference", linewidth=1)
        axes.plot(series.ours, color=COLOURS[0], label="networks", linewidth=1)
        axes.set_title(str(run))
    for axes in panels[len(pairs) :]:
        axes.remove()
    panels[0].legend()
    figure.supylabel(label)
