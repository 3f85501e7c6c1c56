"""Print the September figures of docs/skill.md: `python -m tools.check_outlook DATA SCRATCH [--maps]`.

DATA is the folder `seaice` of the real test data. With --maps, the chance of ice is scored too, on 2001-2016.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from ice.core import months
from ice.core.grids.polar import NORTH
from ice.seaice.cube import open_cube
from ice.seaice.extent import ICE_EDGE
from ice.seaice.outlook.backtest import EXTENT, SEPTEMBER
from ice.seaice.outlook.fields import chance_of_ice
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.stages.seaice.outlook import write_outlook

SERIES = {
    "extent_index": "index",
    "daily_index": "daily_index/N_seaice_extent_daily_v4.0.csv",
    "regional_index": "daily_index/N_Sea_Ice_Index_Regional_Daily_Data_G02135_v4.0.xlsx",
    "volume": "piomas/piomas_volume.txt",
}


def backtested(data: Path, output: Path, volume_delay: int) -> Path:
    outlook = {"start": "2020-05-31", "years": (2001, 2020), "volume_delay": volume_delay}
    files = {key: data / name for key, name in SERIES.items()}
    return write_outlook(SeaIceSettings.model_validate({"output": output, "data": files, "outlook": outlook}))


def print_scores(folder: Path, published: pd.DataFrame) -> None:
    """Print the pan-Arctic scores with our rank among the published systems, and each region's RMSE."""
    scores = pd.read_csv(folder / "scores.csv")
    arctic = scores[scores.region == NORTH.whole]
    print(arctic.pivot_table("rmse", "forecaster", "start_month", sort=False).round(3), "\n")
    own = arctic[arctic.forecaster == EXTENT].set_index("start_month").drop(columns=["forecaster", "region"])
    systems = published.query("region == @NORTH.whole and kind in ('dynamical', 'statistical')").dropna(subset="rmse")
    is_better = systems.rmse < systems.start_month.map(own.rmse)
    ranks = is_better.groupby(systems.start_month).agg(rank="sum", of="size") + 1
    print(own.join(ranks).round(3), f"\nCoverage {own.coverage.mean():.1%}\n")
    print((folder / "outlook-files/regions.csv").read_text())


def print_brier(record: Record, backtest: pd.DataFrame) -> None:
    """Score the chance of ice over the observed water, beside how often the ten years before had ice."""
    rows = []
    for case in backtest.query("forecaster == @EXTENT and region == @NORTH.whole and year <= 2016").itertuples():
        target = months.number(case.year, SEPTEMBER)
        past, observed = record.until(months.number(case.year, case.start_month - 1)), record.read("siconc", target)
        chances = {"outlook": chance_of_ice(past, target, case.extent), "frequency": past.recent_frequency(target)}
        errors = {name: (chance - (observed >= ICE_EDGE))[~np.isnan(observed)] for name, chance in chances.items()}
        rows.append({"start_month": case.start_month} | {name: np.mean(one**2) for name, one in errors.items()})
    print("Brier score", pd.DataFrame(rows).groupby("start_month").mean().round(4), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--maps", action="store_true")
    given = parser.parse_args()
    published = pd.read_csv(given.data / "bushuk2024/scores.csv")
    for delay in (0, 10):
        print(f"With volume from {delay} days after its month's end")
        print_scores(folder := backtested(given.data, given.scratch / f"delay{delay}", delay), published)
    if given.maps:
        maps = {"concentration": given.data / "nsidc0051", "extent_index": given.data / "index"}
        cube = seaice.prepare(SeaIceSettings.model_validate({"output": given.scratch / "maps", "data": maps}))
        print_brier(Record(open_cube(cube)), pd.read_csv(folder / "backtest.csv"))


if __name__ == "__main__":
    main()
