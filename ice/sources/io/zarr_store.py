"""Present a Zarr store as the NetCDF library presents a file, so that one reader serves both."""

import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import xarray as xr


class _Attributes:
    """Attributes that are read as in netCDF4: `variable.units`, or through `ncattrs` and `getncattr`."""

    def __init__(self, attributes: dict[Any, Any]) -> None:
        self._attributes = attributes

    def __getattr__(self, name: str) -> Any:
        if name not in self._attributes:
            raise AttributeError(name)
        return self._attributes[name]

    def ncattrs(self) -> list[str]:
        return list(self._attributes)

    def getncattr(self, name: str) -> Any:
        return self._attributes[name]


class ZarrVariable(_Attributes):
    """One array of a store. Indexing masks its missing values and unpacks the others, unless that is switched off."""

    def __init__(self, name: str, stored: xr.Variable) -> None:
        super().__init__(stored.attrs)
        self.name = name
        self.dimensions = stored.dims
        self.shape, self.ndim, self.size, self.dtype = stored.shape, stored.ndim, stored.size, stored.dtype
        self._stored = stored
        self._masks = self._unpacks = True

    def chunking(self) -> list[int]:
        return list(self._stored.encoding["chunks"])

    def set_auto_mask(self, masks: bool) -> None:
        self._masks = masks

    def set_auto_maskandscale(self, decodes: bool) -> None:
        self._masks = self._unpacks = decodes

    def __getitem__(self, index: Any) -> np.ndarray:
        values = np.asarray(self._stored[index if self.ndim else ()].values)
        if values.dtype.kind not in "fiu":
            return values
        if self._masks:
            values = np.ma.masked_array(values, self._is_missing(values))
        if self._unpacks and {"scale_factor", "add_offset"} & set(self._attributes):
            values = values * float(getattr(self, "scale_factor", 1)) + float(getattr(self, "add_offset", 0))
        return values

    def _is_missing(self, values: np.ndarray) -> np.ndarray:
        codes = np.append(getattr(self, "_FillValue", []), getattr(self, "missing_value", []))
        limits = getattr(self, "valid_min", -np.inf), getattr(self, "valid_max", np.inf)
        low, high = getattr(self, "valid_range", limits)
        return np.isin(values, codes.astype(values.dtype)) | (values < low) | (values > high)


class ZarrStore(_Attributes):
    """The root group of a store of Zarr format 2 or 3, whose arrays name their dimensions as xarray does."""

    def __init__(self, path: Path) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of metadata that are not consolidated
            try:
                data = xr.open_zarr(path, chunks=None, decode_cf=False)
            except KeyError as error:
                raise ValueError("its arrays do not name their dimensions") from error
        super().__init__(data.attrs)
        self.variables = {str(name): ZarrVariable(str(name), stored) for name, stored in data.variables.items()}
        self.dimensions = {name: SimpleNamespace(name=name, size=size) for name, size in data.sizes.items()}
        self.groups: dict[str, ZarrStore] = {}

    def __getitem__(self, name: str) -> ZarrVariable:
        return self.variables[name]
