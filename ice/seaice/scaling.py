"""Between physical values and a network's: anomalies from the training climatology, of unit spread."""

import numpy as np
import xarray as xr

from ice.seaice.record import Record


def fit_scaling(past: Record, training_months: list[int]) -> xr.Dataset:
    """The climatology of each variable by calendar month, and the spread of its anomalies over the ocean."""
    fitted, ocean = xr.Dataset(), past.cube.ocean.to_numpy()
    for name, cells in (("siconc_filled", ocean), ("extent", ...)):
        climatology = past.climatology(name, training_months)
        normals = climatology.to_numpy()
        squares = [np.square(past.read(name, month) - normals[month % 12])[cells].mean() for month in training_months]
        fitted[f"{name}_climatology"] = climatology
        fitted[f"{name}_spread"] = float(np.sqrt(np.nanmean(squares))) or 1.0
    return fitted


class Scaling:
    def __init__(self, fitted: xr.Dataset) -> None:
        self.ocean = fitted.ocean.to_numpy()
        self.map_normals = fitted.siconc_filled_climatology.to_numpy()
        self.extent_normals = fitted.extent_climatology.to_numpy()
        self.map_spread = float(fitted.siconc_filled_spread)
        self.extent_spread = float(fitted.extent_spread)

    def inputs(self, record: Record, month: int) -> np.ndarray:
        """(y, x, channel), with no NaN."""
        anomaly = record.read("siconc_filled", month) - self.map_normals[month % 12]
        return (anomaly / self.map_spread)[..., None]

    def targets(self, record: Record, month: int) -> tuple[np.ndarray, float]:
        """The ocean cells and the extent, NaN where they were not observed."""
        cells = (record.read("siconc", month) - self.map_normals[month % 12])[self.ocean]
        extent = float(record.read("extent", month) - self.extent_normals[month % 12])
        return cells / self.map_spread, extent / self.extent_spread

    def restore(self, cells: np.ndarray, extent: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        """From a network's (lead, cell) and (lead) to percent over (lead, y, x) and million km².

        Open ocean, where the training years had no ice in that calendar month, stays open (section 4.5).
        """
        targets = (start + np.arange(1, len(cells) + 1)) % 12
        normals = self.map_normals[targets]
        siconc = normals.copy()
        siconc[:, self.ocean] += cells * self.map_spread
        return np.where(normals > 0, siconc, 0), self.extent_normals[targets] + extent * self.extent_spread
