"""Say which product a fit or a forecast rests on and when its data end, and keep products from being mixed."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.polar import hemisphere_of
from ice.seaice.record import Record
from ice.sources.concentration.products import are_intercalibrated, leading
from ice.sources.hemispheres import Located


def product_of(record: Record, chosen: Iterable[int]) -> str:
    """Name the concentration product of these observed months. It is empty for a cube of format 1, which has none."""
    if "product" not in record.cube:
        return ""
    steps = np.fromiter(chosen, int) - record.first
    return leading(set(record.cube["product"].to_numpy()[steps].tolist()))


def check_product(fitted: xr.Dataset, record: Record, start: int, name: str) -> None:
    """Refuse to run a model in the other hemisphere, or on a product that is not intercalibrated with its own."""
    Located("data.concentration", hemisphere_of(record.cube)).check(name, hemisphere_of(fitted))
    own, given = fitted.attrs.get("product"), product_of(record, [start])
    if own and given and not are_intercalibrated(own, given):
        fault = f"is {given}, but {name} was fitted on {own}, and the two are not known to be intercalibrated"
        raise InputError("data.concentration", fault, f"Use {own}, or train again")
