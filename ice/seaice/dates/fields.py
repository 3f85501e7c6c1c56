"""Lay the dates out as CF maps, for an issued forecast or the Outlook's fields."""

import datetime
from typing import Any

import numpy as np
import xarray as xr

from ice.seaice.dates.forecast import Dates, Paths, SeasonSoFar, season_ahead
from ice.seaice.dates.rule import EVENTS, FROM_THE_START, NOT_REACHED, middle
from ice.seaice.record import Record
from ice.seaice.valid_ice import ValidIce

_NO_STATUS = np.int8(-1)
_Field = tuple[np.ndarray, dict[str, Any]]  # values by cell, and attributes


def date_fields(past: Record, valid: ValidIce, siconc: np.ndarray) -> dict[str, xr.Variable]:
    """Give the maps of each event's date, spread and status, from a forecast over (lead, y, x) that follows `past`."""
    cells, leads = np.flatnonzero(valid.sea), len(siconc)
    paths = Paths(past, leads, cells).around(siconc.reshape(leads, -1)[:, cells])
    seasons = {month for event in EVENTS for month in season_ahead(event, past)}
    maps = {month: past.read("siconc_filled", month) for month in past.observed & seasons}
    maps |= dict(enumerate(siconc, past.last + 1))
    false_coast = {month: valid.false_coast(month, maps[month]) for month in seasons & maps.keys()}

    fields = {}
    for event in EVENTS:
        so_far = SeasonSoFar(event, past, leads, cells, false_coast)
        for suffix, (values, about) in _described(so_far, so_far.dates(paths)).items():
            blank = _NO_STATUS if values.dtype == np.int8 else np.float32(np.nan)
            whole = np.full(valid.sea.shape, blank)
            whole[valid.sea] = values
            encoding = {"_FillValue": blank, "zlib": True, "complevel": 1}
            fields[event.name + suffix] = xr.Variable(("y", "x"), whole, {**about, "grid_mapping": "crs"}, encoding)
    return fields


def _described(so_far: SeasonSoFar, dates: Dates) -> dict[str, _Field]:
    """Give the values and attributes of an event's variables, by the suffix of their names."""
    name, year = so_far.event.name, so_far.season[0] // 12
    is_dated = np.isfinite(dates.median)

    def day_of_year(days: np.ndarray, meaning: str) -> _Field:
        values = np.where(is_dated & np.isfinite(days), days - datetime.date(year - 1, 12, 31).toordinal(), np.nan)
        counting = f"Day of year: 1 is 1 January {year}, and the count runs on into {year + 1}."
        return values, {"long_name": meaning, "units": "1", "year": year, "comment": counting}

    date, about = day_of_year(dates.median, so_far.event.meaning)
    about |= {
        "season_start": so_far.first_day.isoformat(),
        "season_end": middle(so_far.season[-1]).isoformat(),
        "observed_to": so_far.seen_to.isoformat(),
        "horizon": so_far.horizon.isoformat(),
        "ancillary_variables": " ".join(name + suffix for suffix in ("_low", "_high", "_spread", "_chance", "_status")),
    }
    spread = np.where(is_dated, so_far.width(dates) / 2, np.nan)
    return {
        "": (date, about),
        "_low": day_of_year(dates.low, f"early end of the 90% interval of {name}"),
        "_high": day_of_year(dates.high, f"late end of the 90% interval of {name}; missing if it may not come"),
        "_spread": (spread, {"long_name": f"half the 90% interval of {name}, up to the horizon", "units": "d"}),
        "_chance": (dates.chance, {"long_name": f"chance of being past {name} by the horizon", "units": "1"}),
        "_status": _status(so_far, dates.median),
    }


def _status(so_far: SeasonSoFar, days: np.ndarray) -> _Field:
    """Say of each cell what kind of date it has, or why it has none."""
    event = so_far.event
    side = "below" if event.is_melt else "above"
    reasons = {
        "forecast": np.isfinite(days) & (days > so_far.seen_to.toordinal()),
        "already_happened": np.isfinite(days),
        f"{side}_{event.threshold:g}_percent_at_season_start": days == FROM_THE_START,
        "not_this_season": (days == NOT_REACHED) & (so_far.horizon == middle(so_far.season[-1])),
        "not_by_the_horizon": days == NOT_REACHED,
    }
    codes = np.arange(len(reasons), dtype=np.int8)
    about = {"long_name": f"status of {event.name}", "flag_values": codes, "flag_meanings": " ".join(reasons)}
    return np.select(list(reasons.values()), list(codes)).astype(np.int8), about
