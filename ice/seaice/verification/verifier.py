"""Compare forecasts with the record, case by case, as sums that add over months and regions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.regrid import fill_from_nearest
from ice.seaice.extent import ICE_EDGE
from ice.seaice.record import Record
from ice.seaice.series import month_ends
from ice.seaice.verification.reliability import reliability_sums

WHOLE_GRID = "all"
MOST_UNFORECAST = 0.05  # of the observed water, which another group's land mask may cover


@dataclass(frozen=True)
class _Truth:
    """One month's observations, flat over the water cells that were observed."""

    month: int
    cells: np.ndarray  # their places on the flattened grid
    siconc: np.ndarray
    ice: np.ndarray
    area: np.ndarray  # million km²
    regions: list[slice | np.ndarray]  # the part of them in the whole grid and in each region
    hole_area: float
    extent: float


class Verifier:
    """One verifier serves every forecaster. `offset` is that of `fit_offset`, and `regions` are masks by name.

    A forecast's ice edge is where its chance of ice is one half or, if it gives none, the 15% contour of its map.
    """

    def __init__(self, record: Record, offset: xr.DataArray, regions: Mapping[str, np.ndarray]) -> None:
        self.record, self.offset = record, offset.to_numpy()
        self.area = record.cube.cell_area.to_numpy() / 1e6
        self.regions = [WHOLE_GRID, *regions]
        self.masks = list(regions.values())

    def errors(self, forecasts: Mapping[str, xr.Dataset], targets: list[int]) -> pd.DataFrame:
        """Give a row for each `forecaster`, target `time`, `lead` and `region` that has a forecast."""
        rows: dict[tuple, dict[str, float]] = {}
        for month, time in zip(targets, months.to_times(targets), strict=True):
            truth = self._truth(month)
            for name, data in forecasts.items():
                if time not in data.indexes["time"]:
                    continue
                step = data.indexes["time"].get_loc(time)
                variables = {str(key): values for key, values in data.variables.items() if "lead" in values.dims}
                by_lead = {key: values.isel(time=step, missing_dims="ignore") for key, values in variables.items()}
                arrays = {key: values.to_numpy() for key, values in by_lead.items()}
                regions = {values.attrs["region"]: key for key, values in variables.items() if "region" in values.attrs}
                for place, lead in enumerate(arrays["lead"].tolist()):
                    case = {key: values[place] for key, values in arrays.items()}
                    by_region = dict(zip(self.regions, self._case(case, truth, data.attrs), strict=False))
                    by_region |= self._stated({region: float(case[key]) for region, key in regions.items()}, month)
                    rows |= {(name, time, lead, region): sums for region, sums in by_region.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["forecaster", "time", "lead", "region"])

    def _truth(self, month: int) -> _Truth:
        observed = self.record.read("siconc", month)
        cells = np.flatnonzero(~np.isnan(observed))
        siconc = observed.take(cells)
        return _Truth(
            month=month,
            cells=cells,
            siconc=siconc,
            ice=siconc >= ICE_EDGE,
            area=self.area.take(cells),
            regions=[slice(None), *(np.flatnonzero(mask.take(cells)) for mask in self.masks)],
            hole_area=float(self.area[self.record.read("pole_hole", month)].sum()),
            extent=float(self.record.read("extent", month)),
        )

    def _stated(self, extents: Mapping[str, float], month: int) -> dict[str, dict[str, float]]:
        """Pair the extents that a forecaster states for regions with those of the record's series."""
        rows = {}
        for region, extent in extents.items():
            truth = self.record.all_series.values_on("extent", [region], month_ends([month])).item()
            if not np.isnan(extent + truth):
                rows[region] = {"extent": extent, "observed_extent": truth}
        return rows

    def _case(self, case: dict[str, np.ndarray], truth: _Truth, attrs: Mapping) -> list[dict[str, float]]:
        """Give one forecast's sums for the whole grid and, if it has a map, for each region of the mask."""
        stated = float(case.get("extent", np.nan))
        of_extent = {"extent": stated, "observed_extent": truth.extent, **_covered(case, truth.extent)}
        if "siconc" not in case or np.isnan(case["siconc"]).all():
            return [] if np.isnan(stated) else [of_extent]

        maps = {
            name: _checked(case[name], factor, truth, top, name, attrs)
            for name, factor, top in (("siconc", attrs.get("to_percent", 1), 100), ("probability", 1, 1))
            if name in case
        }
        maps |= {name: case[name].take(truth.cells) for name in case.keys() & {"siconc_raw"}}
        rows = [_sums(maps, truth, region) for region in truth.regions]
        if "map_extent" in case:
            measured = float(case["map_extent"])
        else:
            measured = truth.area[maps["siconc"] >= ICE_EDGE].sum() + truth.hole_area + self.offset[truth.month % 12]
        rows[0] |= {**of_extent, "map_extent": measured, "all_cells": self.area.size}
        if np.isnan(stated):
            rows[0]["extent"] = measured
        if "probability" in maps:
            rows[0] |= reliability_sums(maps["probability"], truth.ice)
        return rows


def _sums(whole: dict[str, np.ndarray], truth: _Truth, region: slice | np.ndarray) -> dict[str, float]:
    """Sum the errors of a forecast's maps, which are flat as `truth` is, over one of its regions."""
    maps = {name: values[region] for name, values in whole.items()}
    actual, ice, area = truth.siconc[region], truth.ice[region], truth.area[region]
    error, contour = maps["siconc"] - actual, maps["siconc"] >= ICE_EDGE
    forecast_ice = maps["probability"] >= 0.5 if "probability" in maps else contour
    wrong_by_contour = area[contour != ice]
    terms = {
        "observed": actual,
        "squared": error * error,
        "absolute": abs(error),
        "over": area[forecast_ice & ~ice],
        "under": area[ice & ~forecast_ice],
        "wrong_contour": wrong_by_contour,
        "extent": area[forecast_ice],
        "observed_extent": area[ice],
    }
    if "probability" in maps:
        terms["brier"] = np.square(maps["probability"] - ice)
    if "siconc_raw" in maps:
        terms["squared_raw"] = np.square(maps["siconc_raw"] - actual)
    counts = {
        "cells": ice.size,
        "right": np.count_nonzero(forecast_ice == ice),
        "right_contour": ice.size - wrong_by_contour.size,
    }
    return {name: float(total) for name, total in (counts | {key: one.sum() for key, one in terms.items()}).items()}


def _covered(case: dict[str, np.ndarray], truth: float) -> dict[str, float]:
    if not {"extent_low", "extent_high"} <= case.keys() or np.isnan(truth + case["extent_low"] + case["extent_high"]):
        return {}
    return {"covered": float(case["extent_low"] <= truth <= case["extent_high"])}


def _checked(whole: np.ndarray, factor: float, truth: _Truth, top: float, name: str, attrs: Mapping) -> np.ndarray:
    """Give a map's values in the observed cells, times `factor`, and refuse any outside 0 to `top`.

    Every forecast is scored on the same cells, so the few that it leaves blank take their neighbour's value.
    """
    where, what = attrs.get("path", "a hindcast"), f"{name} for {months.label(truth.month)}"
    values = whole.take(truth.cells)
    blank = np.count_nonzero(np.isnan(values)) / values.size
    if blank > MOST_UNFORECAST:
        raise InputError(where, f"has no {what} in {blank:.0%} of the observed water", "Give 0 where there is no ice")
    values = float(factor) * (fill_from_nearest(whole).take(truth.cells) if blank else values)
    if values.min() < -0.001 * top or values.max() > 1.001 * top:
        raise InputError(where, f"has {what} outside 0 to {top}", "Correct its units, and give land as NaN")
    return values


def on_shared_cases(errors: pd.DataFrame, ours: list[str]) -> pd.DataFrame:
    """Keep the months and leads that all of `ours` forecast, so that their scores can be compared."""
    cases = errors.xs(WHOLE_GRID, level="region").index.to_frame(index=False)
    counts = cases[cases.forecaster.isin(ours)].groupby(["time", "lead"]).size()
    shared = errors[errors.index.droplevel(["forecaster", "region"]).isin(counts.index[counts == len(ours)])]
    if shared.empty:
        raise InputError("split", "no test month has a forecast from every forecaster", "Choose other test years")
    return shared
