"""Draw an issued forecast or the Outlook's fields: maps for each month, dates, and extent with its interval."""

import datetime

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import FixedFormatter, MaxNLocator

from ice.core import months
from ice.report.figures import WIDTH, styled_figure
from ice.seaice.dates.rule import EVENTS, Event
from ice.seaice.record import Record, recent_years
from ice.seaice.report import maps
from ice.seaice.report.figures import EXTENT_LABEL
from ice.seaice.report.sheet import Group, MapSheet, Panel, axes_at
from ice.seaice.report.styles import line_style

MONTHS_BEFORE = 3  # of observed extent
_MOST_COLUMNS = 6
_EXTENT_HEIGHT, _CAPTION_HEIGHT = 1.6, 0.4  # inches
_UNDATED = {"under": "#B4CBE0", "over": "white"}  # the colours of cells that stay below and above a date's threshold


def forecast_figure(forecast: xr.Dataset, name: str, record: Record) -> dict[str, bytes]:
    """Give the PNG and the PDF of the `issued_forecast` of the forecaster `name`, if it has maps."""
    targets = months.from_times(forecast.time).tolist()
    past = record.until(targets[0] - 1)
    sheet = _sheet(forecast, _monthly_groups(forecast, past, targets), _date_groups(forecast))

    height = sheet.height + _EXTENT_HEIGHT + _CAPTION_HEIGHT
    with styled_figure(height, forecast.attrs["generated"]) as (figure, files):
        sheet.draw(figure)
        axes = axes_at(figure, 0.6, sheet.height + _EXTENT_HEIGHT - 0.25, WIDTH - 2.4, _EXTENT_HEIGHT - 0.45)
        _extent(axes, forecast, name, past, targets)
        source = f"Extents are as {forecast.extent_source} would give them. Quote the stated one."
        figure.supxlabel(f"{forecast.title}.\n{source}")
    return files


def chance_sheet(fields: xr.Dataset, past: Record, target: int) -> MapSheet:
    """Lay out the Outlook's chance of ice in the month `target`."""
    edges = {**maps.forecast_edge(fields), **maps.ten_year_edge(past, target)}
    chance = Panel(f"{months.last_day(target):%B %Y}", fields.probability.to_numpy(), edges)
    return MapSheet(_sea(fields, chance), [Group(maps.PROBABILITY, [chance])], 2)


def date_sheet(fields: xr.Dataset) -> MapSheet | None:
    """Lay out the dates of the Outlook's fields, if they have any."""
    dates = _date_groups(fields)
    return _sheet(fields, [], dates) if dates else None


def _sheet(fields: xr.Dataset, before: list[Group], dates: list[Group]) -> MapSheet:
    panels = [panel for group in (*before, *dates) for panel in group.panels]
    keys = [
        Patch(facecolor=colour, edgecolor="0.3", linewidth=0.4, label=f"No date: stays {side} the threshold")
        for colour, side in zip(_UNDATED.values(), ("below", "above"), strict=True)
    ]
    columns = min(max(len(panels), 3), _MOST_COLUMNS)
    return MapSheet(_sea(fields, panels[0]), [*before, *dates], columns, keys if dates else [])


def _sea(fields: xr.Dataset, panel: Panel) -> xr.DataArray:
    """Mark the cells that an issued map covers. It leaves out lakes, so they are drawn as land."""
    return fields.cell_area.copy(data=~np.isnan(panel.values)).assign_coords(crs=fields.crs)


def _monthly_groups(forecast: xr.Dataset, past: Record, targets: list[int]) -> list[Group]:
    scales = {"siconc": maps.CONCENTRATION, "probability": maps.PROBABILITY}
    panels: dict[str, list[Panel]] = {name: [] for name in scales if name in forecast}
    for step, target in enumerate(targets):
        month = forecast.isel(time=step)
        edges = {**maps.forecast_edge(month), **maps.ten_year_edge(past, target)}
        for name, own in panels.items():
            own.append(Panel(f"{months.last_day(target):%b %Y}", month[name].to_numpy(), edges))
    return [Group(scales[name], own) for name, own in panels.items()]


def _date_groups(fields: xr.Dataset) -> list[Group]:
    return [group for event in EVENTS for group in _event_groups(fields, event)]


def _event_groups(forecast: xr.Dataset, event: Event) -> list[Group]:
    """Give the map of an event's date and that of its spread, or nothing where no cell has one."""
    if event.name not in forecast or forecast[event.name].isnull().all():
        return []
    dates, spread, status = (forecast[event.name + suffix] for suffix in ("", "_spread", "_status"))
    (at_start,) = [code for code, meaning in enumerate(status.flag_meanings.split()) if "season_start" in meaning]
    is_below = (status.to_numpy() == at_start) == event.is_melt
    undated = np.where(status.to_numpy() >= 0, np.where(is_below, -1e6, 1e6), np.nan)  # far beyond any scale

    def panel(values: xr.DataArray, title: str) -> Panel:
        return Panel(title, np.where(dates.notnull(), values, undated), ice=dates.notnull().to_numpy())

    title = f"{'Ice-free' if event.is_melt else 'Advance'}, {event.threshold:g}%"
    groups = [Group(_date_scale(dates), [panel(dates, title)], room_after=1)]
    if spread.notnull().any():
        colours = ListedColormap(matplotlib.colormaps["YlOrBr"](np.linspace(0.25, 1, 64))).with_extremes(**_UNDATED)
        scale = maps.Scale("90% interval (± days)", colours, 0, max(1, float(spread.max())), {"ticks": MaxNLocator(3)})
        groups.append(Group(scale, [panel(spread, "Its spread")]))
    return groups


def _date_scale(dates: xr.DataArray) -> maps.Scale:
    """Span the days of the year that the map has, and label three of them as dates."""
    first, last = float(dates.min()) - 1, float(dates.max()) + 1
    ticks = np.rint(first + (last - first) * np.array([0.06, 0.5, 0.94]))
    days = [datetime.date(int(dates.year) - 1, 12, 31) + datetime.timedelta(days=tick) for tick in ticks]
    bar = {"ticks": ticks, "format": FixedFormatter([f"{day.day} {day:%b}" for day in days])}
    years = "-".join(dict.fromkeys(str(day.year) for day in days))
    return maps.Scale(f"Date in {years}", matplotlib.colormaps["viridis"].with_extremes(**_UNDATED), first, last, bar)


def _extent(axes: Axes, forecast: xr.Dataset, name: str, past: Record, targets: list[int]) -> None:
    """Draw the stated extent and its interval, after the last observed months and before the last ten years' range."""
    shown = range(targets[0] - MONTHS_BEFORE, targets[-1] + 1)

    def observed(month: int) -> float:
        is_comparable = month in past.observed and past.extent_source == forecast.extent_source
        return float(past.read("extent", month)) if is_comparable else np.nan

    earlier = np.array([list(map(observed, recent_years(month))) for month in shown])
    low, high = np.fmin.reduce(earlier, axis=1), np.fmax.reduce(earlier, axis=1)
    axes.fill_between(shown, low, high, color="0.88", linewidth=0, label="Range of the last ten years")
    axes.plot(shown, list(map(observed, shown)), "k.-", label="Observed")
    style = line_style(name)
    axes.plot(targets, forecast.extent, label="Stated", **style)
    if "extent_low" in forecast:
        axes.vlines(targets, forecast.extent_low, forecast.extent_high, color=style["color"], label="Its 90% interval")
    axes.plot(targets, forecast.map_extent, "k_", markersize=7, markeredgewidth=0.6, label="The concentration map's")
    tops = np.fmax(forecast.get("extent_high", forecast.extent), forecast.map_extent)
    for target, extent, top in zip(targets, forecast.extent, tops, strict=True):
        axes.annotate(f"{extent:.2f}", (target, top), (0, 2), textcoords="offset points", ha="center", fontsize=7)
    axes.margins(y=0.15)
    axes.set(ylabel=EXTENT_LABEL, xticks=shown, xticklabels=[f"{months.last_day(month):%b}" for month in shown])
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=7)
