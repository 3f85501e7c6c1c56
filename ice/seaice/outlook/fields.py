"""The Outlook's maps: each cell's chance of 15% ice or more in September, and its ice-free and advance dates."""

import logging

import numpy as np
import xarray as xr
from scipy import optimize, special

from ice.core import months
from ice.core.grids.polar import hemisphere_of
from ice.core.store import cf_attributes
from ice.seaice.agreement import with_expected_extent
from ice.seaice.dates.fields import date_fields
from ice.seaice.dates.forecast import season_ahead
from ice.seaice.dates.rule import EVENTS
from ice.seaice.extent import EXTENT_ATTRS, ICE_EDGE
from ice.seaice.forecast_files import PACKED
from ice.seaice.outlook.cases import FEWEST_YEARS, WEIGHT_YEARS
from ice.seaice.outlook.path import monthly_path, smoothed
from ice.seaice.record import Record, recent_years
from ice.seaice.valid_ice import ValidIce

log = logging.getLogger(__name__)

RIDGE = 1e-4  # keeps the coefficients finite where the inputs separate ice from water exactly


def fitting_years(past: Record, target: int) -> list[int]:
    """The recent earlier months like `target` that have all the maps which `chance_of_ice` needs."""
    lead = target - past.last
    earlier = range(target - 12 * WEIGHT_YEARS, target, 12)
    usable = [
        month
        for month in earlier
        if all(one in past.observed and past.has_recent_mean(one) for one in (month, month - lead))
    ]
    return usable if len(usable) >= FEWEST_YEARS else []


def chance_of_ice(past: Record, target: int, extent: float) -> np.ndarray:
    """Give each cell's chance of ice in the month `target`, over (y, x), such that the expected extent is `extent`.

    It is one logistic regression for all cells, fitted on `fitting_years` at the same lead. `extent` is on the
    definition of the cube's, so the recent years' gap between that and the maps' own is allowed for.
    """
    cube, lead = past.cube, target - past.last
    inputs, outcomes = [], []
    for month in fitting_years(past, target):
        own, may_have_ice = _inputs(past, month, month - lead)
        inputs.append(own[may_have_ice])
        outcomes.append(past.read("siconc_filled", month)[may_have_ice] >= ICE_EDGE)
    coefficients = _fit_logistic(np.concatenate(inputs), np.concatenate(outcomes))

    own, may_have_ice = _inputs(past, target, past.last)
    chance = np.where(may_have_ice, special.expit(own @ coefficients), 0)
    gap = past.mean("map_extent", recent_years(target)) - past.mean("extent", recent_years(target))
    return with_expected_extent(chance, cube.cell_area.to_numpy(), extent + float(np.nan_to_num(gap)))


def _inputs(past: Record, target: int, start: int) -> tuple[np.ndarray, np.ndarray]:
    """The inputs over (y, x, input), and the water that had ice at the start or in a recent month like `target`."""
    cube = past.cube
    latest, frequency = past.read("siconc_filled", start) / 100, past.recent_frequency(target)
    anomaly = latest - past.recent_mean("siconc_filled", start) / 100
    around = smoothed(anomaly, past)
    inputs = np.ones_like(latest), past.recent_mean("siconc_filled", target) / 100, frequency, latest, anomaly, around
    return np.stack(inputs, axis=-1), cube.ocean.to_numpy() & ((frequency > 0) | (latest >= ICE_EDGE / 100))


def _fit_logistic(inputs: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    inputs, count = inputs.astype(float), max(len(outcomes), 1)

    def cost_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ coefficients
        cost = (np.logaddexp(0, logits) - outcomes * logits).sum() / count
        gradient = (special.expit(logits) - outcomes) @ inputs / count
        return cost + RIDGE / 2 * coefficients @ coefficients, gradient + RIDGE * coefficients

    return optimize.minimize(cost_and_gradient, np.zeros(inputs.shape[1]), jac=True).x


def outlook_fields(past: Record, target: int, extent: float) -> xr.Dataset:
    """Give `probability(y, x)` and the dates, with latitude, longitude and cell area, as the Outlook asks.

    The maps are NaN on land and lakes. The chance has its expected extent before false ice is cleared from it,
    as the gap that `chance_of_ice` allows for holds that ice.
    """
    cube, valid, chance = past.cube, ValidIce(past), chance_of_ice(past, target, extent)
    fields = cube[["cell_area"]].reset_coords("crs")
    ahead = range(past.last + 1, max(target, *(season_ahead(event, past)[-1] for event in EVENTS)) + 1)
    if lacking := [month - 12 for month in ahead if not past.has_recent_mean(month)]:
        log.warning("The Outlook's fields have no dates, as data.concentration lacks %s", months.listing(lacking))
        siconc = past.recent_mean("siconc_filled", target)
    else:
        path = monthly_path(past, len(ahead), target, chance)
        fields.update(date_fields(past, valid, path))
        siconc = path[ahead.index(target)]

    false_coast = valid.false_coast(target, siconc)
    about = {"long_name": "chance of 15% ice or more", "units": "1", "cell_measures": "area: cell_area"}
    fields["probability"] = (
        ("y", "x"),
        valid.cleaned(chance, false_coast),
        {**about, "grid_mapping": "crs"},
        dict(PACKED),
    )
    fields["surface_type"] = valid.surface_type(("y", "x"), false_coast)
    fields["extent"] = (), extent, {**EXTENT_ATTRS, "long_name": f"the Outlook's {hemisphere_of(cube).whole} extent"}
    for name in ("x", "y", "lat", "lon"):
        fields[name].encoding = {"_FillValue": None}
    title = f"Sea Ice Outlook for {months.label(target)}"
    fields.attrs = {**cf_attributes(title, cube.attrs["generated"]), "start": past.last_day.isoformat()}
    return fields.assign_attrs(last_map=months.label(past.last), extent_source=cube.extent.source)
