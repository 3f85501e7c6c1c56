"""The scenarios as readers know them: their names, their colours, and what the IPCC assessed for them."""

import re
from collections.abc import Iterable

import pandas as pd

from ice.core.runs import HISTORICAL, Run
from ice.report.figures import COLOURS

# Greenland's part of sea level in 2100 from 1995-2014, in mm: IPCC AR6 WGI, Figure 9.17 (Fox-Kemper et al. 2021).
AR6_YEAR = 2100
AR6_SEA_LEVEL = pd.DataFrame.from_dict(
    {
        "ssp119": (-35, -1, 46, 95, 140),
        "ssp126": (-21, 10, 56, 105, 153),
        "ssp245": (12, 40, 84, 133, 176),
        "ssp370": (37, 69, 115, 166, 208),
        "ssp585": (55, 87, 135, 188, 240),
    },
    "index",
    columns=["q05", "q17", "q50", "q83", "q95"],
)

# As in the paper, from blue to red with the forcing. An RCP has a paler shade of the SSP with its forcing.
_COLOURS = {
    HISTORICAL: "black",
    "ssp119": "#56B4E9",
    "ssp126": "#0072B2",
    "ssp245": "#E69F00",
    "ssp370": "#009E73",
    "ssp585": "#C23B00",
    "rcp26": "#7FA8C9",
    "rcp45": "#E8CB7A",
    "rcp60": "#80CDB5",
    "rcp85": "#E3957A",
}
_SPARE_COLOURS = [COLOURS[4], "#7B3294", "#8C510A", COLOURS[6], "#808000"]


def scenario_name(experiment: str) -> str:
    """Spell `ssp585` as SSP5-8.5, and `rcp26` as RCP2.6."""
    if ssp := re.fullmatch(r"ssp(\d)(\d)(\d)(-over)?", experiment):
        return f"SSP{ssp[1]}-{ssp[2]}.{ssp[3]}{'-OS' if ssp[4] else ''}"
    if rcp := re.fullmatch(r"rcp(\d)(\d)", experiment):
        return f"RCP{rcp[1]}.{rcp[2]}"
    return "Historical" if experiment == HISTORICAL else experiment


def run_name(run: Run) -> str:
    return f"{run.model} {scenario_name(run.experiment)}"


def scenario_colours(experiments: Iterable[str]) -> dict[str, str]:
    """Give a colour to each experiment, in the order of a legend. A known one has the same in every report."""
    names = sorted(set(map(str, experiments)), key=lambda name: (name != HISTORICAL, name))
    others = [name for name in names if name not in _COLOURS]
    spare = {name: _SPARE_COLOURS[place % len(_SPARE_COLOURS)] for place, name in enumerate(others)}
    return {name: (_COLOURS | spare)[name] for name in names}
