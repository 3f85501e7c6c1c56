"""Measure the figures of docs/melt-skill.md that rest on MAR's runoff and on observations.

    python tools/check_melt.py DATA OUTPUT [CHECK ...]

DATA holds the Atlas's summer files, mar_runoff.csv, mar_runoff_by_region.csv, ncep_summer.nc and
published/mankoff2021.csv. The checks are coverage, noise, mirror, extrapolation, regions and observed.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ice.melt.emulator import Emulator
from ice.melt.emulator.error import EXTRAPOLATION_ERROR
from ice.melt.ensemble import by_run, change_from_baseline
from ice.melt.settings import MeltSettings
from ice.sources.run_table import read_run_table
from ice.stages import melt

PERIODS = (2015, 2040), (2081, 2100)


@dataclass(frozen=True)
class Trials:
    data: Path
    output: Path

    @property
    def fields(self) -> list[Path]:
        return [self.data / "atlas_cmip5_summer.nc", self.data / "atlas_cmip6_summer.nc"]

    @property
    def runoff(self) -> pd.DataFrame:
        return pd.read_csv(self.data / "mar_runoff.csv")

    def settings(self, name: str, target: pd.DataFrame, **changes: object) -> MeltSettings:
        self.output.mkdir(parents=True, exist_ok=True)
        target.to_csv(self.output / f"{name}.csv", index=False)
        given = {
            "output": self.output / name,
            "training": {"fields": changes.pop("fields", self.fields), "target": self.output / f"{name}.csv"},
            "ensemble": {"fields": self.fields[1]},
            "predictors": "tas",
        }
        return MeltSettings.model_validate(given | changes)

    def means(self, name: str, target: pd.DataFrame, **changes: object) -> pd.Series:
        summary, _ = melt.run(self.settings(name, target, **changes))
        summary = summary[summary.region == "total"] if "region" in summary else summary
        return summary.set_index("experiment")["mean"].drop("historical")

    def errors(self, name: str, target: pd.DataFrame, models: list[str]) -> pd.DataFrame:
        """Train on `target`, and return the true and the stated errors for MAR's runs of these models."""
        settings = self.settings(name, target, ensemble={"fields": self.fields, "models": models})
        melt.train(settings)
        melt.project(settings)
        found = xr.load_dataset(settings.output / "projections.nc")
        truth = change_from_baseline(read_run_table(self.data / "mar_runoff.csv"))
        columns = {
            "error": by_run(found.combined) - by_run(truth),
            "persistent": by_run(found.persistent_error),
            "stated": by_run(np.hypot(found.persistent_error, found.yearly_error)),
        }
        table = pd.concat({key: values.stack() for key, values in columns.items()}, axis=1).dropna()
        return table.rename_axis(["model", "experiment", "member", "year"]).reset_index()


def coverage(trials: Trials) -> None:
    """Leave each model out of everything, the error model too, and count its years within one stated error."""
    runoff = trials.runoff
    table = pd.concat(
        trials.errors(f"no-{name}", runoff[runoff.model != name], [name]) for name in runoff.model.unique()
    )
    for period in PERIODS:
        own = table[table.year.between(*period)]
        print(
            f"{period}: {(own.error.abs() <= own.stated).mean():.1%} of {len(own)} years lie within the run's own error"
        )
    trials.means("runoff", runoff)
    emulator = pd.read_csv(trials.output / "runoff/uncertainty.csv").set_index("year").emulator
    errors = Emulator.load(trials.output / "runoff/models/tas").held_out_errors.reset_index(name="error")
    for period in PERIODS:
        own = errors[errors.year.between(*period)]
        print(
            f"{period}: {(own.error.abs() <= own.year.map(emulator)).mean():.1%} lie within the ensemble's `emulator`"
        )


def noise(trials: Trials) -> None:
    """Add a `prsn` of noise to every run."""
    plain, fields = trials.means("runoff", trials.runoff), []
    for seed, path in enumerate(trials.fields):
        summers = xr.load_dataset(path)
        snow = 1e-5 + 1e-6 * np.random.default_rng(seed).normal(size=summers.tas.shape) + 0 * summers.tas
        fields.append(trials.output / path.name)
        summers.assign(prsn=snow.assign_attrs(units="kg m-2 s-1")).to_netcdf(fields[-1])
    both = {"fields": fields, "ensemble": {"fields": fields[1]}, "predictors": ["tas", "prsn"]}
    print(pd.DataFrame({"tas": plain, "with noise": trials.means("noise", trials.runoff, **both)}).round(1))


def mirror(trials: Trials) -> None:
    runoff = trials.runoff
    for name, target in (("runoff", runoff), ("mirror", runoff.assign(runoff_gt=500 - runoff.runoff_gt))):
        print(name, melt.train(trials.settings(name, target)).set_index("method").rmse["network"].round(2))


def extrapolation(trials: Trials) -> None:
    """Cut the target short, and compare each run's bias at the end of the century with its stated error."""
    runoff = trials.runoff
    print(f"With an error of {EXTRAPOLATION_ERROR} for each Gt/yr beyond the training data:")
    for last in (2030, 2050, 2070):
        table = trials.errors(f"to-{last}", runoff[runoff.year <= last], runoff.model.unique().tolist())
        end = table[table.year.between(*PERIODS[1])]
        runs = end.groupby(["model", "experiment"])[["error", "persistent"]].mean()
        bias, stated = np.sqrt(np.square(runs).mean())
        inside = (end.error.abs() <= end.stated).mean()
        print(f"to {last}: RMS bias {bias:.0f}, stated {stated:.0f}; {inside:.0%} of years within one stated error")


def regions(trials: Trials) -> None:
    by_region = pd.read_csv(trials.data / "mar_runoff_by_region.csv")
    means = {"total": trials.means("runoff", trials.runoff), "sum of regions": trials.means("regions", by_region)}
    print(pd.DataFrame(means).round(1))
    print(pd.read_csv(trials.output / "regions/validation.csv").query("method == 'network'").round(2))


def observed(trials: Trials) -> None:
    """Drive the shipped emulator by a reanalysis."""
    settings = {"output": trials.output / "ncep", "emulator": "greenland"}
    melt.project(MeltSettings.model_validate(settings | {"ensemble": {"fields": trials.data / "ncep_summer.nc"}}))
    found = xr.load_dataset(trials.output / "ncep/projections.nc").isel(run=0, predictor=0)
    balance = pd.read_csv(trials.data / "published/mankoff2021.csv", index_col="year").mb_gt
    both = pd.DataFrame({"emulated": (found.combined + found.level).to_series(), "observed": -balance}).dropna()
    for first in (both.index[0], 1986):
        own = both.loc[first:]
        print(
            f"{first}-{own.index[-1]}: r = {own.emulated.corr(own.observed):.2f}; means {own.mean().round().to_dict()}"
        )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (coverage, noise, mirror, extrapolation, regions, observed)}
    for chosen in sys.argv[3:] or checks:
        print(f"\n{chosen}", flush=True)
        checks[chosen](Trials(Path(sys.argv[1]), Path(sys.argv[2])))
