"""Print the figures of docs/dates.md that `date_scores.csv` lacks: `python -m tools.check_dates DATA CUBE HINDCAST`.

DATA is the folder `seaice` of the real test data, and CUBE an Arctic cube with its monthly and daily maps.
HINDCAST is a file of `hindcasts/` with six leads. Its years are the ones checked. Areas are in thousands of km².
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.grids.polar import NORTH
from ice.seaice.cube import open_cube
from ice.seaice.dates.forecast import season_ahead
from ice.seaice.dates.rule import EVENTS, middle
from ice.seaice.dates.scores import observed_dates
from ice.seaice.extent import ICE_EDGE
from ice.seaice.outlook.backtest import SEPTEMBER
from ice.seaice.outlook.fields import outlook_fields
from ice.seaice.record import Record
from ice.seaice.valid_ice import ValidIce

LAKES, VALID_ICE = 32, 1  # codes of NSIDC's region mask and of its valid-ice mask


def seas(cube: xr.Dataset, regions: np.ndarray) -> dict[str, np.ndarray]:
    """Mark the seas whose coasts do freeze, and some coasts that do not."""

    def box(south: float, north: float, west: float, east: float) -> np.ndarray:
        return ((south < cube.lat) & (cube.lat < north) & (west < cube.lon) & (cube.lon < east)).to_numpy()

    return {
        "Baltic": regions == 17,
        "Gulf of St Lawrence": box(45.5, 51.5, -70, -57),
        "Okhotsk": regions == 14,
        "Bohai": box(37, 42, 117, 122.3),
        "White Sea": box(63.5, 67, 32, 44.5),
        "Archipelago": regions == 12,
        "Britain, west Norway, Japan south of 41°N": box(50, 60, -12, 2) | box(58, 66, 3, 10) | box(30, 41, 130, 143),
    }


def print_cleaning(data: Path, record: Record, hindcast: xr.Dataset, years: list[int]) -> None:
    """Print the ice outside September's mask, and the observed ice that the rule would take from each sea."""
    regions = np.fromfile(data / "ancillary/RegionMask_NH_ps25km_304x448_2021.bin", np.uint8).reshape(NORTH.shape)
    mask = xr.load_dataset(data / "ancillary/NIC_valid_ice_mask.N25km.09.1972-2007.nc").valid_ice_flag.to_numpy()
    area, lakes = record.cube.cell_area.to_numpy() / 1e3, ValidIce(record).lakes
    print(f"Lake cells found: {lakes[regions == LAKES].sum()} of {(regions == LAKES).sum()}; in all {lakes.sum()}")

    def areas(siconc: np.ndarray, month: int, lead: int, parts: dict[str, np.ndarray]) -> Iterator[dict[str, object]]:
        valid = ValidIce(record.until(month - lead))
        cleaned = valid.cleaned(siconc, valid.false_coast(month, siconc))
        for name, part in parts.items():
            before, after = (area[part & (one >= ICE_EDGE)].sum() for one in (siconc, cleaned))
            yield {
                "part": name,
                "month": months.calendar(month),
                "lead": lead,
                "ice": before,
                "cleared": before - after,
            }

    forecast: list[dict[str, object]] = []
    observed: list[dict[str, object]] = []
    sides = {"outside the mask": mask != VALID_ICE, "lakes": regions == LAKES, "inside the mask": mask == VALID_ICE}
    parts = seas(record.cube, regions) | {"all": np.ones(NORTH.shape, bool)}
    for year in years:
        september = months.number(year, SEPTEMBER)
        for lead in (1, 4):
            siconc = hindcast.siconc.sel(time=months.to_times(september), lead=lead).to_numpy()
            forecast += areas(siconc, september, lead, sides)
        for month in (months.number(year, calendar) for calendar in (2, 5, 9, 12)):
            observed += areas(record.read("siconc_filled", month), month, 1, parts)
    print("September's hindcasts", pd.DataFrame(forecast).pivot_table(["ice", "cleared"], "part", "lead").round(1))
    print("Observed maps", pd.DataFrame(observed).pivot_table(["ice", "cleared"], "part", "month").round().to_string())


def outlook_cases(record: Record, given: Record, year: int) -> Iterator[dict[str, object]]:
    """Compare the offshore dates of the Outlooks of July and August from `given` with the daily maps of `record`."""
    valid = ValidIce(record)
    for start in (months.number(year, 6), months.number(year, 7)):
        past, september = given.until(start), months.number(year, SEPTEMBER)
        fields = outlook_fields(past, september, float(past.read("extent", september - 12)))  # last year's extent
        offshore = valid.sea & ~valid.coast & ~past.read("pole_hole", start)
        for event in EVENTS:
            season = season_ahead(event, past)
            if middle(season[-1]) not in record.days:
                continue
            observed = observed_dates(record, event, season) - months.last_day(months.number(year - 1, 12)).toordinal()
            is_covered = (fields[f"{event.name}_low"] <= observed) & ~(fields[f"{event.name}_high"] < observed)
            for code, status in enumerate(["forecast", "already_happened"]):
                chosen = offshore & (fields[f"{event.name}_status"].to_numpy() == code)
                covered = is_covered.to_numpy()[chosen].sum()
                yield {"event": event.name, "status": status, "cells": chosen.sum(), "covered": covered}


def print_coverage(record: Record, years: list[int]) -> None:
    """Print how often the Outlook's intervals held the observed date, from a record with and without its days."""
    monthly = Record(record.cube.drop_dims("day"))
    for name, given in (("With daily maps", record), ("From monthly maps alone", monthly)):
        chosen = [year for year in years if middle(months.number(year, SEPTEMBER)) in record.days]
        cases = pd.DataFrame(case for year in chosen for case in outlook_cases(record, given, year))
        sums = cases.groupby(["event", "status"]).sum()
        print(name, (sums.covered / sums.cells).unstack().round(2), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "cube", "hindcast"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    record, hindcast = Record(open_cube(given.cube)), xr.open_dataset(given.hindcast)
    years = np.unique(hindcast.time.dt.year).tolist()
    print_cleaning(given.data, record, hindcast, years)
    print_coverage(record, years)


if __name__ == "__main__":
    main()
