"""Convert between physical values and a network's: anomalies from the training climatology, of unit spread."""

import calendar
import logging
from collections.abc import Iterable

import numpy as np
import xarray as xr

from ice.core.errors import InputError
from ice.seaice.record import Record

log = logging.getLogger(__name__)

ROUNDING = 1e-6  # of a variable's size: a smaller spread is that of single precision


def fit_scaling(past: Record, names: Iterable[str], training_months: list[int]) -> xr.Dataset:
    """Fit the climatology of each variable by calendar month, and the spread of its anomalies."""
    fitted = xr.Dataset()
    for name in names:
        fitted[f"{name}_climatology"] = climatology = past.climatology(name, training_months)
        normals, is_predictor = climatology.to_numpy(), name in past.predictors
        if is_predictor:
            _check_every_month(name, normals)
        spread = _spread(past, name, normals, training_months)
        if spread <= ROUNDING * np.nanmax(abs(normals), initial=0):
            if is_predictor:
                log.warning("%s is the same in every training year, so the network is not shown it", name)
            spread = np.inf if is_predictor else 1.0
        fitted[f"{name}_spread"] = spread
    return fitted


def _spread(past: Record, name: str, normals: np.ndarray, training_months: list[int]) -> float:
    """Measure the anomalies' root mean square over the ocean or, for a field such as snow on land, wherever it is."""
    ocean = past.cube.ocean.to_numpy()
    cells = ocean if normals.ndim > 1 and not np.isnan(normals[:, ocean]).all() else True
    total, count = 0.0, 0
    for month in training_months:
        anomaly = np.asarray(past.read(name, month) - normals[month % 12], float)
        anomaly = anomaly[cells & ~np.isnan(anomaly)]
        total += anomaly @ anomaly
        count += anomaly.size
    return float(np.sqrt(total / max(count, 1)))


def _check_every_month(name: str, normals: np.ndarray) -> None:
    if lacking := [calendar.month_name[index + 1] for index in range(12) if np.isnan(normals[index]).all()]:
        fault = f"gives no {name} for {', '.join(lacking)} in the training years"
        raise InputError("data", fault, "Give that predictor for every calendar month, or leave it out")


class Scaling:
    """The scaling that `fit_scaling` stored in `fitted`."""

    def __init__(self, fitted: xr.Dataset) -> None:
        names = [str(name).removesuffix("_spread") for name in fitted if str(name).endswith("_spread")]
        self.normals = {name: fitted[f"{name}_climatology"].to_numpy() for name in names}
        self.spreads = {name: float(fitted[f"{name}_spread"]) for name in names}
        self.shape = fitted.ocean.shape

    def scaled(self, name: str, values: np.ndarray, month: int) -> np.ndarray:
        return (values - self.normals[name][month % 12]) / self.spreads[name]

    def restored(self, name: str, values: np.ndarray, calendar: np.ndarray) -> np.ndarray:
        return self.normals[name][calendar] + values * self.spreads[name]

    def inputs(self, record: Record, names: list[str], month: int) -> np.ndarray:
        """Stack a month as (y, x, channel). An area mean fills its whole map, and a missing value is no anomaly."""
        channels = np.empty((len(names), *self.shape), np.float32)
        for channel, name in zip(channels, names, strict=True):
            channel[...] = self.scaled(name, record.read(name, month), month)
            np.copyto(channel, 0, where=np.isnan(channel))
        return np.ascontiguousarray(np.moveaxis(channels, 0, -1))
