"""The figures of Sellevold and Vizcaíno (2021) for any ensemble, and one of sea level."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ice.core.variables import PREDICTORS
from ice.melt import ensemble
from ice.melt.emulator import Emulator
from ice.melt.emulator.network import UNITS
from ice.melt.emulator.skill import held_out_predictions
from ice.melt.report import compare
from ice.melt.report.examples import Example
from ice.melt.report.scenarios import AR6_SEA_LEVEL, AR6_YEAR, run_name, scenario_colours, scenario_name
from ice.report.figures import COLOURS, draw_coasts

SHOWN_REGIONS = 4
MOST_PANELS = 11  # and one for their mean
GREENLAND_VIEW = {"lon": (-80, -5), "lat": (55, 86)}
_UNIT_COLOURS = COLOURS[1:6]
_TERMS = {
    "model": ("Climate model", "#17A5B8"),
    "scenario": ("Scenario", "#CC79A7"),
    "internal": ("Internal variability", "#808000"),
    "variable": ("Predictor", "#7B3294"),
    "emulator": ("Emulator's error", "0.4"),
}


def predictor_name(predictor: str) -> str:
    return sentence_case(PREDICTORS[predictor].long_name)


def sentence_case(words: str) -> str:
    return words[:1].upper() + words[1:]


def scenario_series(axes: Axes, series: xr.DataArray, weights: ensemble.Weights, label: str) -> None:
    """Draw Figure 3a or 3b: the mean over models, shaded by one standard deviation."""
    mean, spread, _ = ensemble.over_models(ensemble.by_model(ensemble.by_run(series)), weights)
    for name, colour in scenario_colours(mean.index).items():
        axes.plot(mean.loc[name], color=colour, label=scenario_name(name), linewidth=1.2)
        low, high = (mean.loc[name] + sign * spread.loc[name] for sign in (-1, 1))
        axes.fill_between(mean.columns, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.set(xlabel="Year", ylabel=label)


def uncertainty(axes: Axes, terms: pd.DataFrame) -> None:
    """Draw Figure 3c."""
    for name, (label, colour) in _TERMS.items():
        if terms[name].notna().any():
            axes.plot(terms.year, terms[name], color=colour, label=label, linewidth=1)
    axes.set(xlabel="Year", ylabel="Standard deviation (Gt/yr)")
    axes.set_ylim(0, 1.35 * axes.get_ylim()[1])  # room for the legend
    axes.legend(loc="upper left", fontsize=7)


def projections(
    figure: Figure,
    change: xr.DataArray,
    warming: xr.DataArray | None,
    terms: pd.DataFrame,
    weights: ensemble.Weights,
    label: str,
) -> None:
    """Draw Figure 3, with those of its three panels for which there are data."""
    series = [(change, label)] if warming is None else [(warming, "Global warming (K)"), (change, label)]
    panels = figure.subplots(1, len(series) + bool(len(terms)), squeeze=False)[0]
    for axes, (values, name) in zip(panels, series, strict=False):
        scenario_series(axes, values, weights, name)
    for axes in panels:
        axes.locator_params("x", integer=True, nbins=4)
    panels[0].legend(fontsize=7)
    if len(terms):
        uncertainty(panels[-1], terms)


def sea_level(axes: Axes, percentiles: pd.DataFrame) -> None:
    """Draw the medians and likely ranges, and at the right the ranges in 2100, ours beside AR6's."""
    end, bars = percentiles.year.max(), 0
    step = max(end - percentiles.year.min(), 10) / 45
    for name, colour in scenario_colours(percentiles.experiment).items():
        own = percentiles[percentiles.experiment == name].set_index("year")
        axes.plot(own.q50, color=colour, label=scenario_name(name), linewidth=1.3)
        axes.fill_between(own.index, own.q17, own.q83, color=colour, alpha=0.13, linewidth=0)
        if name in AR6_SEA_LEVEL.index and AR6_YEAR in own.index:
            for place, row, face in ((1, own.loc[AR6_YEAR], colour), (2, AR6_SEA_LEVEL.loc[name], "white")):
                x = end + step * (3 * bars + place)
                axes.vlines(x, row.q05, row.q95, color=colour, linewidth=0.7)
                axes.bar(x, row.q83 - row.q17, 0.7 * step, row.q17, color=face, edgecolor=colour, zorder=3)
                axes.hlines(row.q50, x - 0.35 * step, x + 0.35 * step, color="black", zorder=4)
            bars += 1
    if bars:
        for label, face in ((f"These projections in {AR6_YEAR}", "0.4"), (f"IPCC AR6 in {AR6_YEAR}", "white")):
            axes.fill_between([], [], facecolor=face, edgecolor="0.4", label=label)
        axes.set_xticks([tick for tick in axes.get_xticks() if percentiles.year.min() <= tick <= end])
    axes.use_sticky_edges = False
    axes.set(xlabel="Year", ylabel="Contribution to sea level (mm)")
    axes.legend(loc="upper left")


def against_warming(axes: Axes, models: pd.DataFrame, label: str) -> None:
    for name, colour in scenario_colours(models.experiment).items():
        own = models[models.experiment == name]
        axes.scatter(own.warming, own.change, color=colour, label=scenario_name(name), s=16)
    axes.set(xlabel="Global warming (K)", ylabel=label)
    axes.legend()


def held_out(figure: Figure, emulators: Mapping[str, Emulator], label: str) -> None:
    panels = figure.subplots(1, len(emulators), squeeze=False, sharey=True)[0]
    for axes, (predictor, emulator) in zip(panels, emulators.items(), strict=True):
        samples = emulator.samples
        axes.scatter(samples.target, samples.linear, s=5, color="0.7", label="Line in Greenland's mean")
        axes.scatter(samples.target, held_out_predictions(samples), s=5, color=COLOURS[0], label="Emulator")
        axes.axline((samples.target.mean(),) * 2, slope=1, color="black", linewidth=0.6)
        axes.set(title=predictor_name(predictor))
    figure.supxlabel(label)
    panels[0].set_ylabel("Held-out prediction (Gt/yr)")
    panels[0].legend()


def hidden_units(figure: Figure, rows: Mapping[str, tuple[Example, xr.DataArray]], words: str) -> None:
    """Draw Figure 1: for each predictor, the units' parts of one run, and beside them the units' feature maps."""
    strips = figure.subfigures(len(rows), 2, squeeze=False, width_ratios=[1.15, 1])
    for (left, right), (predictor, (example, features)) in zip(strips, rows.items(), strict=True):
        label = f"Change in {words} (Gt/yr)" if example.is_change else f"{sentence_case(words)} (Gt/yr)"
        _unit_series(left.subplots(), example, f"{predictor_name(predictor)}: {run_name(example.run)}", label)
        units = features.units.replace("Gt yr-1 / (", "Gt/yr per ").removesuffix(")")
        columns = math.ceil(len(features) / 2)
        panels = right.subplots(2, columns, sharex=True).ravel()
        if "region" in features.dims:
            _region_bars(panels, features)
            right.supxlabel(units)
        else:
            image = _greenland_maps(panels, features, columns)
            right.colorbar(image, ax=list(panels), label=f"{units} in a cell", shrink=0.8)
        for axes, unit, colour in zip(panels, features.unit.to_numpy(), _UNIT_COLOURS, strict=False):
            axes.set_title(_unit_name(unit), color=colour)
            axes.spines[:].set(visible=True, color=colour)
        for axes in panels[len(features) :]:
            axes.remove()


def _unit_name(unit: int) -> str:
    return f"Unit {unit}" if unit <= UNITS else "Curves"


def _unit_series(axes: Axes, example: Example, title: str, label: str) -> None:
    if example.simulated is not None:
        axes.plot(example.simulated, color="black", label="Simulated", linewidth=1)
    axes.plot(example.total, color=COLOURS[0], label="Emulator", linewidth=1)
    for unit, colour in zip(example.parts, _UNIT_COLOURS, strict=False):
        axes.plot(example.parts[unit], color=colour, label=_unit_name(unit), linewidth=0.8)
    axes.set(title=title, xlabel="Year", ylabel=label)
    is_rising = example.total.iloc[-1] >= example.total.iloc[0]
    heading = f"{sentence_case(example.source)}:\n{_scores_text(example.scores)}" if example.scores else None
    axes.legend(
        ncols=2,
        fontsize=6.5,
        title=heading,
        title_fontsize=6.5,
        alignment="left",
        loc="upper left" if is_rising else "lower left",
    )


def _region_bars(panels: np.ndarray, features: xr.DataArray) -> None:
    for axes, weights in zip(panels, features, strict=False):
        largest = weights.isel(region=np.argsort(abs(weights).to_numpy())[-SHOWN_REGIONS:])
        axes.barh(largest.region.to_numpy(), largest, color=np.where(largest > 0, "#B2182B", "#2166AC"))
        axes.axvline(0, color="black", linewidth=0.5)


def _greenland_maps(panels: np.ndarray, features: xr.DataArray, columns: int) -> object:
    features = features.assign_coords(lon=(features.lon + 180) % 360 - 180).sortby("lon")
    for name, (low, high) in GREENLAND_VIEW.items():  # with one more cell on each side, to fill the frame
        first, last = np.searchsorted(features[name], [low, high])
        features = features.isel({name: slice(max(first - 1, 0), last + 1)})
    limit = float(abs(features).max()) or 1.0
    for place, (axes, weights) in enumerate(zip(panels, features, strict=False)):
        image = axes.pcolormesh(
            weights.lon, weights.lat, weights, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
        )
        draw_coasts(axes)
        axes.set(xlim=GREENLAND_VIEW["lon"], ylim=GREENLAND_VIEW["lat"], aspect=1 / np.cos(np.deg2rad(70)))
        axes.set_xticks([-60, -20], ["60°W", "20°W"], fontsize=6)
        axes.set_yticks([60, 80], ["", ""] if place % columns else ["60°N", "80°N"], fontsize=6)
    return image


def _scores_text(scores: Mapping[str, float]) -> str:
    return (
        f"r = {scores['correlation']:.2f} ({scores['detrended_correlation']:.2f})\n"
        f"RMSE {scores['rmse_percent']:.0f}%, bias {scores['end_bias_percent']:+z.0f}%"
    )


def comparison_rows(pairs: compare.Pairs) -> int:
    return math.ceil((min(len(pairs), MOST_PANELS) + (len(pairs) > 1)) / 3)


def comparison(figure: Figure, pairs: compare.Pairs, trained_on: Collection[str], label: str) -> None:
    """Draw Figure 2: a panel for each run, independent ones first, and one for the commonest scenario's mean."""
    colours = scenario_colours(run.experiment for run in pairs)
    runs = sorted(pairs, key=lambda run: compare.was_trained_on(run, trained_on))[:MOST_PANELS]
    shown = [
        (run_name(run) + "*" * compare.was_trained_on(run, trained_on), pairs[run], colours[run.experiment])
        for run in runs
    ]
    if len(pairs) > 1:
        ((experiment, count),) = Counter(run.experiment for run in pairs).most_common(1)
        alike = pd.concat(series for run, series in pairs.items() if run.experiment == experiment).groupby(level=0)
        mean = alike.mean()[alike.size() == count]
        if count > 1 and len(mean) > 2:
            shown.append((f"Mean of {count} runs, {scenario_name(experiment)}", mean, colours[experiment]))
    is_rising = sum(series.ours.iloc[-1] - series.ours.mean() for series in pairs.values()) >= 0
    columns = min(3, len(shown))
    panels = figure.subplots(math.ceil(len(shown) / columns), columns, squeeze=False, sharey=True).ravel()
    for axes, (title, series, colour) in zip(panels, shown, strict=False):
        axes.plot(series.reference, color="0.45", label="Regional model", linewidth=0.9)
        axes.plot(series.ours, color=colour, label="Emulator", linewidth=0.9)
        text = _scores_text(compare.scores(series))
        axes.text(0.04, 0.96 if is_rising else 0.25, text, transform=axes.transAxes, va="top", fontsize=7)
        axes.set_title(title)
    for axes in panels[len(shown) :]:
        axes.remove()
    panels[0].legend(loc="center left", fontsize=7)
    figure.supylabel(label)
    figure.supxlabel("Year")
