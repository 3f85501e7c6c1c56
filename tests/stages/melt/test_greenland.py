"""The emulator that comes with ice."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.melt.archive.projection import project_model
from ice.melt.emulator import Emulator
from ice.melt.report.scenarios import AR6_SEA_LEVEL
from ice.melt.settings import SHIPPED_FOLDER, MeltSettings
from ice.stages import melt
from ice.stages.starting_points import starting_point
from tests.stages.melt.summers import warming
from tools import make_greenland_emulator

pytestmark = pytest.mark.usefixtures("no_figures")


def shipped(output, fields, **changes):
    return MeltSettings(output=output, emulator="Greenland", **{"ensemble": {"fields": fields}} | changes)


def test_ice_init_starts_from_it(tmp_path):
    (tmp_path / "melt.yaml").write_text(starting_point("melt"))
    settings = MeltSettings.load(tmp_path / "melt.yaml")
    assert (settings.emulator, settings.training, settings.predictors) == ("greenland", None, ["tas"])


def test_it_holds_no_row_of_its_training_data():
    emulator = Emulator.load(SHIPPED_FOLDER / "greenland/tas")
    assert (list(emulator.fitted), emulator.target.size, len(emulator.trained_on)) == (["climatology"], 0, 9)


def test_even_warming_gives_the_same_on_any_grid_and_in_regions(tmp_path):
    kelvin, regions = warming({"A": 0.05}), Emulator.load(SHIPPED_FOLDER / "greenland/tas").fitted.region.values
    layouts = {
        "grid": {"lat": np.arange(-85.0, 90, 10), "lon": np.arange(0.0, 360, 15)},
        "regions": {"region": regions},
    }
    found = []
    for name, axes in layouts.items():
        tas = (kelvin + 272).expand_dims(axes).transpose("run", "year", ...).assign_attrs(units="K")
        tas.to_dataset(name="tas").to_netcdf(tmp_path / f"{name}.nc")
        melt.project(shipped(tmp_path / name, tmp_path / f"{name}.nc"))
        found.append(xr.load_dataset(tmp_path / name / "projections.nc").sea_level.sel(year=2100)[1:])
    np.testing.assert_allclose(*found, rtol=1e-4)


def test_a_baseline_beyond_the_trained_range_is_flagged_and_a_warm_one_adds_only_error():
    emulator = Emulator.load(SHIPPED_FOLDER / "greenland/tas")
    coldest, warmest = emulator.skill.baseline
    past, future = Run("A", "historical", "r1i1p1f1"), Run("A", "ssp585", "r1i1p1f1")

    def project(baseline):
        def sums(years, kelvin):
            summer = emulator.fitted.climatology.values + baseline + kelvin
            return np.array([[year, *summer @ emulator.first_layer()] for year in years])

        runs = {past: sums(range(1960, 1990), 0), future: sums([2100], 4)}
        return project_model(runs, emulator, emulator.baseline)[future]

    cold, known, edge, warm = map(project, (coldest - 5, 0, warmest, warmest + 3))
    assert [one.outside[0] for one in (cold, known, warm)] == [True, False, True]
    assert 0 < cold.contribution.sum() < known.contribution.sum() < edge.contribution.sum()
    assert warm.contribution.sum() == pytest.approx(edge.contribution.sum(), rel=1e-4)
    assert warm.persistent_error[0] > 2 * edge.persistent_error[0]


def test_a_real_field_and_its_regional_means_agree_and_follow_the_observed_loss(tmp_path, real_data):
    folder = real_data / "melt"
    regions = xr.load_dataset(folder / "regions/regions_1deg.nc")
    tas = xr.load_dataset(folder / "ncep_summer.nc").tas
    closed = xr.concat([tas, tas.isel(lon=[0]).assign_coords(lon=[360.0])], "lon")
    fine = closed.interp(lat=regions.lat, lon=("lon", regions.lon.values % 360)).values
    area = np.cos(np.deg2rad(regions.lat.values))[:, None] * (
        regions.region_index.values == np.arange(58)[:, None, None]
    )
    means = np.tensordot(fine, area / area.sum(axis=(1, 2), keepdims=True), [(2, 3), (1, 2)])
    coords = {**tas.isel(lat=0, lon=0, drop=True).coords, "region": regions.region.values}
    xr.DataArray(means, coords, ("run", "year", "region"), "tas", tas.attrs).to_netcdf(tmp_path / "means.nc")
    found = []
    for fields in (folder / "ncep_summer.nc", tmp_path / "means.nc"):
        melt.project(shipped(tmp_path / fields.stem, fields))
        found.append(xr.load_dataset(tmp_path / fields.stem / "projections.nc").combined[0].to_series())
    np.testing.assert_allclose(*found, atol=0.01 * found[0].std())
    observed = pd.read_csv(folder / "published/mankoff2021.csv", index_col="year").mb_gt
    assert found[0].corr(-observed) > 0.5


def test_a_model_without_its_baseline_years_is_excluded(tmp_path, real_data):
    settings = shipped(tmp_path, real_data / "melt/cmip_files/access", baseline=[2000, 2012])
    assert melt.inventory(settings).reason.str.contains("baseline years 1960-1989").tolist() == [True, True]
    with pytest.raises(InputError, match="1960-1989"):
        melt.project(settings)


def test_the_atlas_gives_sea_level_weighted_to_the_assessed_warming(tmp_path, real_data):
    folder = real_data / "melt"
    ensemble = {"fields": folder / "atlas_cmip6_summer.nc", "warming_table": folder / "atlas_cmip6_global_tas.csv"}
    assessed = folder / "published/ar6_assessed_warming.csv"
    melt.run(shipped(tmp_path, None, ensemble=ensemble, report={"assessed_warming": assessed}))
    end = pd.read_csv(tmp_path / "sea_level.csv").query("year == 2100").set_index("experiment")
    assert end.q50.is_monotonic_increasing
    assert end.q50.between(AR6_SEA_LEVEL.q05[end.index], AR6_SEA_LEVEL.q50[end.index]).all()
    assert "follows ar6_assessed_warming.csv." in (tmp_path / "headline.txt").read_text()

    tas = (
        pd.read_csv(folder / "atlas_cmip6_global_tas.csv")
        .set_index(["experiment", "model", "year"])
        .iloc[:, -1]
        .unstack()
    )
    rise = tas.loc["ssp585", 2081:2100].mean(axis=1) - tas.loc["historical", 1850:1900].mean(axis=1)
    weights = pd.read_csv(tmp_path / "by_model.csv").query("experiment == 'ssp585'").set_index("model").weight
    found = np.quantile(rise[weights.index], [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf")
    expected = pd.read_csv(assessed).query("experiment == 'ssp585' and year > 2080").iloc[:, 2:].mean()
    np.testing.assert_allclose(found, expected, atol=0.15)


def test_the_script_makes_it_and_it_meets_its_targets(real_data):
    emulator = make_greenland_emulator.train(real_data / "melt")
    scores = make_greenland_emulator.scores(emulator.samples, {"blend": emulator.samples.blend}).loc["blend"]
    assert scores.yearly <= 148
    assert scores["sum"] <= 14
    assert make_greenland_emulator.sums_with_ranges(emulator).inside.sum() >= 11
    summers = emulator.fitted.climatology + xr.DataArray([0.0, 2, 6], {"year": [1, 2, 3]})
    expected = Emulator.load(SHIPPED_FOLDER / "greenland/tas").predict(summers)
    np.testing.assert_allclose(emulator.predict(summers), expected, rtol=0.02, atol=3)


def test_ar6_figures_are_the_published_ones(real_data):
    published = pd.read_csv(real_data / "melt/published/ar6_greenland_sea_level.csv").query("year == 2100")
    np.testing.assert_array_equal(published.set_index("experiment").loc[AR6_SEA_LEVEL.index].iloc[:, 1:], AR6_SEA_LEVEL)
