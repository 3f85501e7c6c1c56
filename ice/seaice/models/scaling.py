"""Between physical values and a network's: anomalies from the training climatology, of unit spread."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from ice.seaice.record import Record


def fit_scaling(past: Record, names: Iterable[str], training_months: list[int]) -> xr.Dataset:
    """The climatology of each variable by calendar month, and the spread of its anomalies over the ocean."""
    fitted, ocean = xr.Dataset(), past.cube.ocean.to_numpy()
    for name in names:
        fitted[f"{name}_climatology"] = climatology = past.climatology(name, training_months)
        normals, total, count = climatology.to_numpy(), 0.0, 0
        for month in training_months:
            anomaly = np.asarray(past.read(name, month) - normals[month % 12], float)
            anomaly = anomaly[(ocean if anomaly.ndim else True) & ~np.isnan(anomaly)]
            total, count = total + anomaly @ anomaly, count + anomaly.size
        spread = np.sqrt(total / max(count, 1))
        # A variable that repeats every year has only rounding errors for anomalies, which must not be magnified.
        fitted[f"{name}_spread"] = max(spread, 1e-4 * np.nanmax(abs(normals), initial=0)) or 1.0
    return fitted


class Scaling:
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
        """(y, x, channel). An area mean fills its whole map, and a missing value is no anomaly."""
        channels = np.empty((len(names), *self.shape), np.float32)
        for channel, name in zip(channels, names, strict=True):
            channel[...] = self.scaled(name, record.read(name, month), month)
            np.copyto(channel, 0, where=np.isnan(channel))
        return np.ascontiguousarray(np.moveaxis(channels, 0, -1))
