"""Compare forecasts with the record, case by case, as sums that add over months and regions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.regrid import fill_from_nearest
from ice.seaice.extent import ICE_EDGE, map_extent
from ice.seaice.record import Record
from ice.seaice.series import month_ends

ARCTIC = "all"
MOST_UNFORECAST = 0.05  # of the observed water, which another group's land mask may cover


class Verifier:
    """One verifier serves every forecaster. `offset` is that of `fit_offset`, and `regions` are masks by name."""

    def __init__(self, record: Record, offset: xr.DataArray, regions: Mapping[str, np.ndarray]) -> None:
        self.record, self.offset = record, offset.to_numpy()
        self.area = record.cube.cell_area.to_numpy()
        self.regions = [ARCTIC, *regions]
        self.cells = [np.arange(self.area.size), *map(np.flatnonzero, regions.values())]  # of each

    def errors(self, forecasts: Mapping[str, xr.Dataset], targets: list[int]) -> pd.DataFrame:
        """Give a row for each `forecaster`, target `time`, `lead` and `region` that has a forecast."""
        rows: dict[tuple, dict[str, float]] = {}
        for month, time in zip(targets, months.to_times(targets), strict=True):
            observed = self.record.read("siconc", month)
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
                    by_region = dict(zip(self.regions, self._case(case, observed, month, data.attrs), strict=False))
                    by_region |= self._stated({region: float(case[key]) for region, key in regions.items()}, month)
                    rows |= {(name, time, lead, region): sums for region, sums in by_region.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["forecaster", "time", "lead", "region"])

    def _stated(self, extents: Mapping[str, float], month: int) -> dict[str, dict[str, float]]:
        """Pair the extents that a forecaster states for regions with those of the record's series."""
        rows = {}
        for region, extent in extents.items():
            truth = self.record.all_series.values_on("extent", [region], month_ends([month])).item()
            if not np.isnan(extent + truth):
                rows[region] = {"extent": extent, "observed_extent": truth}
        return rows

    def _case(
        self, case: dict[str, np.ndarray], observed: np.ndarray, month: int, attrs: Mapping
    ) -> list[dict[str, float]]:
        """Give one forecast's sums for the whole grid and, if it has a map, for each region of the mask."""
        stated, truth = float(case.get("extent", np.nan)), float(self.record.read("extent", month))
        if "siconc" not in case or np.isnan(case["siconc"]).all():
            return [] if np.isnan(stated) else [{"extent": stated, "observed_extent": truth, **_covered(case, truth)}]

        water = ~np.isnan(observed)
        maps = {
            name: _checked(case[name] * factor, water, top, f"{name} for {months.label(month)}", attrs)
            for name, factor, top in (("siconc", attrs.get("to_percent", 1), 100), ("probability", 1, 1))
            if name in case
        }
        maps |= {name: case[name] for name in case.keys() & {"siconc_raw"}}
        rows = [self._sums(maps, observed, cells[water.take(cells)]) for cells in self.cells]
        extent = map_extent(np.where(water, maps["siconc"], 0), self.record.read("pole_hole", month), self.area)
        measured = float(case.get("map_extent", extent + self.offset[month % 12]))
        whole = {"extent": measured if np.isnan(stated) else stated, "map_extent": measured, "observed_extent": truth}
        rows[0] |= {**whole, "all_cells": water.size, **_covered(case, truth)}
        return rows

    def _sums(self, whole: dict[str, np.ndarray], observed: np.ndarray, cells: np.ndarray) -> dict[str, float]:
        """Sum the errors over these cells of the flattened grid."""
        maps = {name: values.take(cells) for name, values in whole.items()}
        actual, area = observed.take(cells).astype(float), self.area.take(cells) / 1e6
        error, ice, forecast_ice = maps["siconc"] - actual, actual >= ICE_EDGE, maps["siconc"] >= ICE_EDGE
        terms = {
            "observed": actual,
            "squared": error * error,
            "absolute": abs(error),
            "over": area[forecast_ice & ~ice],
            "under": area[ice & ~forecast_ice],
            "right": forecast_ice == ice,
            "extent": area[forecast_ice],
            "observed_extent": area[ice],
        }
        if "probability" in maps:
            terms["brier"] = np.square(maps["probability"] - ice, dtype=float)
        if "siconc_raw" in maps:
            terms["squared_raw"] = np.square(maps["siconc_raw"] - actual)
        return {"cells": float(cells.size), **{name: float(values.sum()) for name, values in terms.items()}}


def _covered(case: dict[str, np.ndarray], truth: float) -> dict[str, float]:
    if not {"extent_low", "extent_high"} <= case.keys() or np.isnan(truth + case["extent_low"] + case["extent_high"]):
        return {}
    return {"covered": float(case["extent_low"] <= truth <= case["extent_high"])}


def _checked(values: np.ndarray, water: np.ndarray, top: float, what: str, attrs: Mapping) -> np.ndarray:
    """Every forecast is scored on the same cells, so the few that it leaves blank take their neighbour's value."""
    where, blank = attrs.get("path", "a hindcast"), np.count_nonzero(np.isnan(values) & water) / np.count_nonzero(water)
    if blank > MOST_UNFORECAST:
        raise InputError(where, f"has no {what} in {blank:.0%} of the observed water", "Give 0 where there is no ice")
    values = fill_from_nearest(values) if blank else values
    if (((values < -0.001 * top) | (values > 1.001 * top)) & water).any():
        raise InputError(where, f"has {what} outside 0 to {top}", "Correct its units, and give land as NaN")
    return values


def on_shared_cases(errors: pd.DataFrame, ours: list[str]) -> pd.DataFrame:
    """Keep the months and leads that all of `ours` forecast, so that their scores can be compared."""
    cases = errors.xs(ARCTIC, level="region").index.to_frame(index=False)
    counts = cases[cases.forecaster.isin(ours)].groupby(["time", "lead"]).size()
    shared = errors[errors.index.droplevel(["forecaster", "region"]).isin(counts.index[counts == len(ours)])]
    if shared.empty:
        raise InputError("split", "no test month has a forecast from every forecaster", "Choose other test years")
    return shared
