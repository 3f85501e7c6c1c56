"""ERA5's variables under the names that the Data Store, NCAR and cdo give them, and their units."""

import re
from typing import NamedTuple

from ice.core.variables import ICE_PREDICTORS, PRECIPITATION, Variable

_RADIATION, _WATER = "W m-2", "kg m-2 s-1"


class Parameter(NamedTuple):
    """One of ERA5's variables."""

    units: str  # that ice works in
    issued_in: str  # for a file that gives no units
    other_names: tuple[str, ...] = ()
    amount: str = ""  # the units of its accumulation over a second
    plausible: Variable | None = None  # for an accumulation


def _accumulation(units: str, issued_in: str, other_names: tuple[str, ...], plausible: Variable) -> Parameter:
    return Parameter(units, issued_in, other_names, "J m-2" if units == _RADIATION else "kg m-2", plausible)


PARAMETERS = {
    "sp": Parameter("Pa", "Pa", ("var134", "surface_pressure", "ps")),
    "si10": Parameter("m s-1", "m s-1", ("var207", "10si", "10m_wind_speed", "sfcwind")),
    "u10": Parameter("m s-1", "m s-1", ("var165", "10u", "u10m", "10m_u_component_of_wind", "uas")),
    "v10": Parameter("m s-1", "m s-1", ("var166", "10v", "v10m", "10m_v_component_of_wind", "vas")),
    "t2m": Parameter("K", "K", ("var167", "2t", "2m_temperature", "tas")),
    "d2m": Parameter("K", "K", ("var168", "2d", "2m_dewpoint_temperature")),
    "sst": Parameter("K", "K", ("var34", "sstk", "sea_surface_temperature", "tos")),
    "q": Parameter("1", "1", ("var133", "specific_humidity")),
    "ssrd": _accumulation(
        _RADIATION, "J m-2", ("var169", "surface_solar_radiation_downwards", "rsds"), ICE_PREDICTORS["rsds"]
    ),
    "strd": _accumulation(
        _RADIATION, "J m-2", ("var175", "surface_thermal_radiation_downwards", "rlds"), ICE_PREDICTORS["rlds"]
    ),
    "tp": _accumulation(_WATER, "m", ("var228", "total_precipitation", "pr"), PRECIPITATION),
    "sf": _accumulation(_WATER, "m", ("var144", "snowfall", "prsn"), ICE_PREDICTORS["prsn"]),
    "avg_sdswrf": Parameter(_RADIATION, _RADIATION, ("msdwswrf", "mean_surface_downward_short_wave_radiation_flux")),
    "avg_sdlwrf": Parameter(_RADIATION, _RADIATION, ("msdwlwrf", "mean_surface_downward_long_wave_radiation_flux")),
    "avg_tprate": Parameter(_WATER, _WATER, ("mtpr", "mean_total_precipitation_rate")),
    "avg_tsrwe": Parameter(_WATER, _WATER, ("msr", "mean_snowfall_rate")),
}
_SHORT_NAMES = {other: name for name, parameter in PARAMETERS.items() for other in parameter.other_names}


def short_name(given: str) -> str:
    """Give the Data Store's name for a variable, such as `t2m` for `VAR_2T`. An unknown one keeps its own."""
    name = re.sub(r"^var_", "", given.lower())
    name = _SHORT_NAMES.get(name, name)
    return name if name in PARAMETERS else given
