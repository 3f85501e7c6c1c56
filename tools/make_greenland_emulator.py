"""Train the emulator that comes with ice, and print its scores for docs/melt-skill.md.

    python tools/make_greenland_emulator.py DATA [FOLDER]

DATA holds protect_mass_loss.csv, atlas_cmip5_summer.nc, atlas_cmip6_summer.nc and regions/regions_1deg.nc;
ice/melt/shipped/greenland/README.md gives their sources. The emulator is written to FOLDER/tas.
Without it, only the scores are printed.
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.grids.space import Grid
from ice.core.runs import HISTORICAL, Run
from ice.melt.emulator import Emulator
from ice.melt.emulator.error import ErrorModel
from ice.melt.emulator.validation import BLEND
from ice.melt.sea_level import GT_PER_MM
from ice.melt.settings import MeltSettings
from ice.stages import melt

BASELINE = (1960, 1989)  # the ice-sheet model was forced by anomalies from these years
DESCRIPTION = (
    "The emulator 'greenland' gives the whole ice sheet's loss of grounded ice, at the surface and by flow, as the "
    "ice-sheet model CISM does when forced by the regional model MAR (Goelzer et al. 2025, "
    "doi:10.5194/tc-19-6887-2025). It learned from 14 runs of 9 climate models, in the experiment with the least "
    "retreat of glaciers, so it lies below AR6. "
    "Another regional model would give other values: from 35% less to 15% more, in one run."
)
Z95 = 1.645


def train(data: Path) -> Emulator:
    """Train as any user could."""
    fields = [data / "atlas_cmip5_summer.nc", data / "atlas_cmip6_summer.nc"]
    with tempfile.TemporaryDirectory() as output:
        settings = {
            "output": output,
            "workers": 1,
            "training": {"fields": fields, "target": data / "protect_mass_loss.csv", "curve": True},
            "ensemble": {"fields": fields},
            "predictors": "tas",
            "baseline": BASELINE,
        }
        melt.train(MeltSettings.model_validate(settings))
        return Emulator.load(Path(output) / "models/tas")


def region_areas(mask: xr.DataArray) -> np.ndarray:
    """Return each region's share of the globe, from a map of the cells' regions."""
    return np.bincount(mask.to_numpy().ravel(), Grid(mask.lat.to_numpy(), mask.lon.to_numpy()).area_weights())


def on_a_grid(emulator: Emulator, mask: xr.DataArray) -> xr.DataArray:
    """Spread each region's weights evenly over its area, which makes the first layer take the regional means."""
    per_area = emulator.first_layer() / region_areas(mask)[:, None]
    coords = {"lat": mask.lat.to_numpy(), "lon": mask.lon.to_numpy()}
    return xr.DataArray(per_area[mask.to_numpy()].astype(np.float32), coords, ("lat", "lon", "sum"))


def mean_warming(data: Path, samples: pd.DataFrame, areas: np.ndarray, baseline: tuple[int, int]) -> np.ndarray:
    """Return each sample's summer warming, as a mean over the regions with these weights."""
    fields = xr.concat([xr.load_dataset(data / f"atlas_cmip{phase}_summer.nc").tas for phase in (5, 6)], "run")
    means = (fields * areas).sum("region", skipna=False).set_index(run=["model", "experiment"]).to_pandas()
    level = means.xs(HISTORICAL, level="experiment").loc[:, baseline[0] : baseline[1]].mean(axis=1)
    keys = pd.MultiIndex.from_frame(samples[["model", "experiment", "year"]])
    return means.stack().loc[keys].to_numpy() - level.loc[samples.model].to_numpy()


def held_out_cubic(samples: pd.DataFrame, warming: np.ndarray) -> np.ndarray:
    predicted = np.empty(len(samples))
    for model in samples.model.unique():
        left = (samples.model == model).to_numpy()
        predicted[left] = np.polynomial.Polynomial.fit(warming[~left], samples.target[~left], 3)(warming[left])
    return predicted


def fettweis(warming: np.ndarray) -> np.ndarray:
    """Return the surface loss in Gt/yr as AR5 used it, from global warming above 1986-2005."""
    return np.polynomial.polynomial.polyval(warming + 0.146, [0, 71.5, 20.4, 2.8])


def scores(samples: pd.DataFrame, predictions: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return the yearly RMSE in Gt/yr, and that of each run's sum in mm."""
    errors = pd.DataFrame(predictions, samples.index).sub(samples.target, axis=0)
    sums = errors.groupby([samples[field] for field in Run._fields]).sum() / GT_PER_MM
    return pd.DataFrame({"yearly": np.sqrt(np.square(errors).mean()), "sum": np.sqrt(np.square(sums).mean())})


def sums_with_ranges(emulator: Emulator) -> pd.DataFrame:
    """Return each held-out run's sum in mm, with a 90% range from the errors of the other models alone."""
    samples = emulator.samples
    errors, signal = samples[BLEND] - samples.target, samples[BLEND] - emulator.neutral
    runs, rows = samples.groupby(list(Run._fields)), {}
    for run, own in runs:
        others = samples.model != run[0]
        model = ErrorModel.fit(*(values[others].to_numpy() for values in (errors, signal, runs.ngroup())))
        size = signal[own.index].to_numpy()
        deviation = np.hypot(model.persistent_part(size).sum(), np.linalg.norm(model.yearly_part(size)))
        rows[run] = np.array([own.target.sum(), own[BLEND].sum(), Z95 * deviation]) / GT_PER_MM
    table = pd.DataFrame.from_dict(rows, "index", columns=["simulated", "held_out", "range"])
    return table.assign(inside=(table.simulated - table.held_out).abs() <= table["range"])


def main(data: Path, folder: Path | None = None) -> None:
    emulator = train(data)
    regions = xr.load_dataset(data / "regions/regions_1deg.nc")
    assert regions.region.to_numpy().tolist() == emulator.fitted.region.to_numpy().tolist()
    mask = regions.region_index.assign_coords(lon=regions.lon % 360).sortby("lon")
    samples, areas = emulator.samples, region_areas(mask)
    predictions = {method: samples[method].to_numpy() for method in emulator.skill.scores}
    alike = np.full(len(areas), 1 / len(areas))
    predictions["cubic in mean warming"] = held_out_cubic(samples, mean_warming(data, samples, alike, BASELINE))
    predictions["Fettweis's cubic"] = fettweis(mean_warming(data, samples, areas, (1986, 2005)))
    for table in (scores(samples, predictions), sums_with_ranges(emulator)):
        print(table.round(1).to_string(), end="\n\n")
    print(
        *emulator.curves, emulator.skill, f"Greenland's climatology: {emulator.greenland_climatology:.2f} K", sep="\n"
    )
    if folder:
        shipped = replace(emulator, gridded=on_a_grid(emulator, mask)).without_data()
        shipped.fitted.attrs["description"] = DESCRIPTION
        shutil.rmtree(folder / "tas", ignore_errors=True)
        shipped.save(folder / "tas")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
