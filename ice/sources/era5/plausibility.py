"""Say where the area means of the weather must lie in each hemisphere, so that wrong units show."""

from dataclasses import replace

from ice.core.grids.polar import NORTH, Hemisphere
from ice.core.variables import ICE_PREDICTORS, MM_A_DAY, Variable

# Two fifths of the area south of 60°S is a high ice sheet, so its air is thinner, colder and drier than the Arctic's.
# Hardly any rain falls there, and snow falls all year.
_ANTARCTIC = {
    ICE_PREDICTORS["ps"]: {"mean": (80_000, 106_000)},
    ICE_PREDICTORS["huss"]: {"mean": (1e-4, 0.012)},
    ICE_PREDICTORS["rsds"]: {"mean": (0, 450)},
    ICE_PREDICTORS["prra"]: {"floors": ()},
    ICE_PREDICTORS["prsn"]: {"floors": (0.2 * MM_A_DAY,) * 12},
}


def over(variable: Variable, hemisphere: Hemisphere) -> Variable:
    """Give a variable, whose plausible means are the Arctic's, those of this hemisphere and its seasons."""
    if hemisphere == NORTH:
        return variable
    half_a_year_on = replace(variable, floors=variable.floors[6:] + variable.floors[:6])
    return replace(half_a_year_on, **_ANTARCTIC.get(variable, {}))  # type: ignore[arg-type]
