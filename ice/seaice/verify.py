"""Score hindcasts against the record. One verifier serves every forecaster."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.seaice.extent import ICE_EDGE
from ice.seaice.record import Record


def monthly_errors(hindcast: xr.Dataset, record: Record) -> pd.DataFrame:
    """Sums over the observed water cells, for each target `time` and `lead` that has a forecast."""
    area, rows = record.cube.cell_area.to_numpy(), {}
    for time in hindcast.time.to_numpy():
        month = int(months.from_times(time))
        observed, extent = record.read("siconc", month), record.read("extent", month)
        water = ~np.isnan(observed)
        forecasts = hindcast.sel(time=time).load()
        for lead in forecasts.lead[forecasts.extent.notnull()].to_numpy():
            forecast = forecasts.sel(lead=lead)
            predicted, actual = forecast.siconc.to_numpy()[water].astype(float), observed[water]
            rows[time, lead] = {
                "cells": water.sum(),
                "all_cells": water.size,
                "squared": np.square(predicted - actual).sum(),
                "absolute": np.abs(predicted - actual).sum(),
                "wrong_area": area[water][(predicted >= ICE_EDGE) != (actual >= ICE_EDGE)].sum() / 1e6,
                "extent_error": float(forecast.extent - extent),
                "map_extent_error": float(forecast.map_extent - extent),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["time", "lead"])


def pooled_scores(errors: pd.DataFrame) -> dict[str, float]:
    """Concentration errors are in percentage points, unweighted. Areas are in million km²."""
    total = errors.sum(skipna=False)
    return {
        "rmse": np.sqrt(total.squared / total.cells),
        "rmse_all_cells": np.sqrt(total.squared / total.all_cells),  # the paper's measure, which counts land
        "mae": total.absolute / total.cells,
        "iiee": total.wrong_area / len(errors),
        "extent_rmse": np.sqrt(np.square(errors.extent_error).mean()),
        "map_extent_rmse": np.sqrt(np.square(errors.map_extent_error).mean()),
        "months": len(errors),
    }


def shared_errors(hindcasts: Mapping[str, xr.Dataset], record: Record) -> pd.DataFrame:
    """Monthly errors by `forecaster`, `time` and `lead`, for the cases that every forecaster has."""
    errors = pd.concat({name: monthly_errors(data, record) for name, data in hindcasts.items()}, names=["forecaster"])
    shared = errors[errors.groupby(["time", "lead"]).cells.transform("size") == len(hindcasts)]
    if shared.empty:
        raise InputError("split", "no test month has a forecast from every forecaster", "Choose other test years")
    return shared


def score_table(errors: pd.DataFrame) -> pd.DataFrame:
    """The columns `forecaster, lead, metric, value`."""
    rows = [
        (name, lead, metric, value)
        for name, own in errors.groupby("forecaster", sort=False)
        for lead, cases in own.groupby("lead")
        for metric, value in pooled_scores(cases).items()
    ]
    return pd.DataFrame(rows, columns=["forecaster", "lead", "metric", "value"])


def score_summary(scores: pd.DataFrame) -> pd.DataFrame:
    """`score_table` with a column for each metric, best first within each lead."""
    wide = scores.pivot(index=["forecaster", "lead"], columns="metric", values="value")[scores.metric.unique()]
    return wide.astype({"months": int}).reset_index().sort_values(["lead", "rmse"]).rename_axis(columns=None)
