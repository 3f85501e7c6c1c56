"""Say which product a fit or a forecast rests on and when its data end, and keep products from being mixed."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from ice.core.errors import InputError
from ice.seaice.record import Record
from ice.sources.concentration.products import are_intercalibrated, leading


def product_of(record: Record, chosen: Iterable[int]) -> str:
    """Name the concentration product of these observed months. It is empty for a cube of format 1, which has none."""
    if "product" not in record.cube:
        return ""
    steps = np.fromiter(chosen, int) - record.first
    return leading(set(record.cube["product"].to_numpy()[steps].tolist()))


def check_product(fitted: xr.Dataset, record: Record, start: int, name: str) -> None:
    """Refuse to run a model on another product than it was fitted on, unless the two are intercalibrated."""
    own, given = fitted.attrs.get("product"), product_of(record, [start])
    if own and given and not are_intercalibrated(own, given):
        fault = f"is {given}, but {name} was fitted on {own}, and the two are not known to be intercalibrated"
        raise InputError("data.concentration", fault, f"Use {own}, or train again")
