"""Find how much ice each cell of a regional model has, and in which basin it lies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import netCDF4
import numpy as np
import pandas as pd

from ice.core.errors import InputError
from ice.core.units import conversion
from ice.sources.io.netcdf import opened
from ice.sources.regional_model.basins import OUTSIDE, basins_of
from ice.sources.regional_model.plane import Plane, variable_named

TOTAL, OTHER = "total", "other"
MASKS = "MSK", "MSK_MAR", "GrIS", "Promicemask", "Icemask", "Icemask_GR", "ice_mask", "sftgif", "mask"  # best first
AREAS = "AREA", "cell_area", "areacella"
_PROMICE_ICE_SHEET = 3  # 1 and 2 are the ice caps around it


@dataclass(frozen=True, eq=False)
class IceAreas:
    """The cells that have ice. Each array has a value for each of them."""

    plane: Plane
    cells: np.ndarray  # positions in a flattened map
    square_metres: np.ndarray
    regions: np.ndarray  # positions in `names`
    names: pd.Index

    @classmethod
    def read(cls, plane: Plane, mask: Path, basins: Path | None) -> Self:
        with opened(mask) as file:
            shares = _ice_shares(plane, file, mask)
        ice = (shares * _cell_areas(plane, [mask, plane.path])).ravel()
        cells = np.flatnonzero(ice > 0)
        if not cells.size:
            raise InputError(mask, "has no ice in its mask", "Give a mask that marks the ice sheet")
        if basins is None:
            return cls(plane, cells, ice[cells], np.zeros(cells.size, int), pd.Index([TOTAL]))
        labels = basins_of(cells, basins, plane, mask)
        regions, names = pd.factorize(np.where(labels == OUTSIDE, OTHER, labels), sort=True)
        return cls(plane, cells, ice[cells], regions, pd.Index(names))


def _ice_shares(plane: Plane, file: netCDF4.Dataset, path: Path) -> np.ndarray:
    """The share of each cell that the ice sheet covers, from 0 to 1. A mask's values show its scale."""
    if (mask := variable_named(file, *MASKS)) is None:
        raise InputError(
            path, f"has no ice mask: none of {', '.join(MASKS)}", "Name the model's file of masks as `mask`"
        )
    values = np.nan_to_num(plane.map_from(file, mask, path).astype(float)).clip(0)
    highest = values.max()
    if highest <= 1.001:
        return values
    if mask.name.lower() == "promicemask":
        return 1.0 * (values == _PROMICE_ICE_SHEET)
    if mask.name.upper().startswith("MSK") and highest <= 2.001:  # MAR's interpolated files: 1 is tundra, and 2 is ice
        return (values - 1).clip(0)
    if 10 < highest <= 100.1:
        return values / 100
    fault = f"has the mask {mask.name} with values up to {highest:g}, which are neither shares nor percentages"
    raise InputError(path, fault, "Give a mask with 1 for ice and 0 elsewhere")


def _cell_areas(plane: Plane, paths: list[Path]) -> np.ndarray:
    """Each cell's area in m², from the first of these files that has it, or else from the axes."""
    for path in paths:
        with opened(path) as file:
            if (area := variable_named(file, *AREAS)) is not None:
                factor, _ = conversion(getattr(area, "units", ""), "m2", f"{path}, {area.name}")
                return plane.map_from(file, area, path).astype(float) * factor
    return plane.cell_areas()
