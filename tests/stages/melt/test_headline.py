"""A weak part must not spoil the answer, and a stored result must be what it claims to be."""

import json
import shutil
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.store import Store
from ice.melt.emulator import Emulator
from ice.stages import melt
from tests.stages.melt.summers import RATES, job, melt_of, table, true_change, warming, write_fields

pytestmark = pytest.mark.usefixtures("no_figures")

KELVIN = warming()
MELT = melt_of(KELVIN)


@pytest.fixture
def folder(tmp_path):
    write_fields(tmp_path / "fields/tas.nc", KELVIN)
    return tmp_path


def means(summary):
    return summary.set_index("experiment")["mean"]


def test_a_useless_predictor_changes_no_run_and_the_plain_mean_is_a_setting(folder):
    write_fields(folder / "fields/prsn.nc", KELVIN[:9], "prsn")  # D lacks it
    write_fields(folder / "fields/prsn_alone.nc", warming({"E": 0.05}), "prsn")
    settings = job(folder, table(melt_gt=MELT), predictors=["tas", "prsn"])
    summary, left_out = melt.run(settings)
    stored = xr.load_dataset(folder / "out/projections.nc")
    np.testing.assert_array_equal(stored.combined, stored.change.sel(predictor="tas"))
    assert means(summary).ssp585 == pytest.approx(true_change(MELT, "ssp585").mean(), rel=0.02)
    assert set(zip(left_out.model, left_out.reason, strict=True)) == {
        ("E", "its predictors have too little skill on held-out data")
    }
    assert pd.read_csv(folder / "out/uncertainty.csv").variable.isna().all()

    plain, _ = melt.run(settings.model_copy(update={"combine": "mean"}))
    assert means(plain).ssp585 < 0.6 * means(summary).ssp585

    melt.run(settings.model_copy(update={"predictors": ["tas"]}))
    assert not list((folder / "out").glob("*/prsn*"))


def test_two_good_predictors_weigh_by_their_errors(tmp_path):
    first, second = np.random.default_rng(2).normal(size=(2, *KELVIN.shape))
    write_fields(tmp_path / "fields/tas.nc", KELVIN + 0.1 * first)
    write_fields(tmp_path / "fields/prsn.nc", KELVIN, "prsn", KELVIN + 0.2 * second)
    scores = melt.train(job(tmp_path, table(melt_gt=300 + 50 * KELVIN), predictors=["tas", "prsn"]))
    assert scores.groupby("predictor").weight.first().to_dict() == pytest.approx({"tas": 0.8, "prsn": 0.2}, abs=0.05)


def test_a_target_and_its_mirror_image_are_learned_alike(folder):
    rising, falling = (melt.train(job(folder, table(value=values))).rmse for values in (MELT, 500 - MELT))
    np.testing.assert_allclose(falling, rising, rtol=0.02)


@pytest.mark.parametrize("lacking", ["fields", "target"])
def test_a_model_with_one_baseline_year_is_left_out(folder, lacking):
    kept = (KELVIN.model != "D") | (KELVIN.year >= 1998)
    write_fields(folder / "fields/tas.nc", KELVIN.where(kept) if lacking == "fields" else KELVIN)
    summary, left_out = melt.run(job(folder, table(melt_gt=MELT.where(kept) if lacking == "target" else MELT)))
    assert Emulator.load(folder / "out/models/tas").trained_on == {"A", "B", "C"}
    assert set(left_out.model) == ({"D"} if lacking == "fields" else set())
    counted = true_change(MELT, "ssp126").drop(set(left_out.model))
    assert means(summary).ssp126 == pytest.approx(counted.mean(), rel=0.03)
    assert (
        "Left out of training for tas, for want of baseline years or fields: D"
        in (folder / "out/report.html").read_text()
    )


def test_a_target_with_one_baseline_year_in_every_model_is_refused(folder):
    with pytest.raises(InputError, match="no model has 18 historical values in the baseline years 1979-1998"):
        melt.train(job(folder, table(melt_gt=MELT.sel(year=slice(1998, None)))))


def test_each_physics_variant_has_its_own_baseline(folder):
    variant = KELVIN[:3].assign_coords(member=("run", ["r1i1p3f1"] * 3))
    write_fields(folder / "fields/variant.nc", variant + 4)
    melt.run(job(folder, table(melt_gt=MELT)))
    change = xr.load_dataset(folder / "out/projections.nc").combined
    own = change[(change.model == "A").values]
    np.testing.assert_allclose(own[1::2], own[::2], atol=0.05)


def test_the_error_grows_beyond_the_training_data_and_the_headline_says_so(folder):
    summary, _ = melt.run(job(folder, table(melt_gt=MELT.sel(year=slice(2050)))))
    stored = xr.load_dataset(folder / "out/projections.nc").isel(run=8).sel(year=slice(2081, 2100))
    bias = stored.combined.mean().item() - true_change(MELT, "ssp585").C
    assert bias < -100
    assert 0.5 < stored.persistent_error.mean().item() / -bias < 5
    assert summary.outside_share.tolist()[1:] == pytest.approx([0, 1], abs=0.03)
    assert "extrapolated beyond the training data: 98% under SSP5-8.5." in (folder / "out/headline.txt").read_text()


def test_runs_that_end_early_are_named_and_those_that_go_on_draw_no_jump(folder):
    longer = warming(RATES, np.arange(1960, 2201))
    end = xr.DataArray([2100] * 5 + [2064] + [2200] * 3 + [2100] * 3, dims="run")
    write_fields(folder / "fields/tas.nc", longer.where(longer.year <= end))
    target = table(mass_loss=melt_of(longer).sel(year=slice(2100)))
    summary, left_out = melt.run(job(folder, target[target.model != "A"]))
    assert summary.left_out[2] == "B ssp585 r1i1p1f1"
    assert left_out.reason.tolist() == ["it has 0 of the 20 years 2081-2100"]
    for name in ("uncertainty", "sea_level"):
        assert pd.read_csv(folder / f"out/{name}.csv").year.max() == 2100
    assert xr.load_dataset(folder / "out/projections.nc").sea_level.sel(year=2200).count() == 2

    row = summary.iloc[1]
    assert row.simulated_models == "B; C; D"
    assert row.mean_of_simulated_models == pytest.approx(row.simulated, rel=0.05)
    assert np.isnan(summary.model_sd[0])


def test_another_unit_or_another_quantity_is_refused(folder):
    with pytest.raises(InputError, match="'sle_mm' says that the values are in mm"):
        melt.train(job(folder, table(sle_mm=MELT / 362.5)))
    table(runoff_gt=MELT).to_csv(folder / "runoff.csv", index=False)
    with pytest.raises(InputError, match="holds runoff_gt, and the projections are of smb_gt"):
        melt.run(job(folder, table(smb_gt=500 - MELT), report={"compare": folder / "runoff.csv"}))


def test_copied_networks_are_checked_and_may_have_another_baseline(folder):
    write_fields(folder / "fields/prsn.nc", KELVIN, "prsn", KELVIN)
    trained = job(folder, table(melt_gt=MELT))
    before, _ = melt.run(trained)
    copied = trained.model_copy(update={"training": None, "output": folder / "copy", "baseline": (1960, 1969)})
    shutil.copytree(folder / "out/models", folder / "copy/models")
    after, _ = melt.run(copied)
    past = MELT.sel(year=slice(1979, 1998)).mean() - MELT.sel(year=slice(1960, 1969)).mean()
    assert means(after).ssp585 - means(before).ssp585 == pytest.approx(past.item(), abs=1)

    both = copied.model_copy(update={"predictors": ["tas", "prsn"]})
    shutil.copytree(folder / "out/models/tas", folder / "copy/models/prsn")
    with pytest.raises(InputError, match="prsn: holds networks that take tas"):
        melt.project(both)
    melt.train(job(folder, table(runoff_gt=MELT / 2), predictors="prsn"))
    shutil.copytree(folder / "out/models/prsn", folder / "copy/models/prsn", dirs_exist_ok=True)
    with pytest.raises(InputError, match="predicts runoff_gt, and tas predicts melt_gt"):
        melt.project(both)


def test_the_report_makes_again_what_an_earlier_method_made(folder):
    settings = job(folder, table(melt_gt=MELT))
    melt.train(settings)
    melt.project(settings)
    for path in (folder / "out/.ice/stamps").rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"method": []}))
    assert Store(settings.output).is_outdated("models/tas")
    assert means(melt.report(settings)[0]).ssp585 == pytest.approx(true_change(MELT, "ssp585").mean(), rel=0.02)
    assert not any(map(Store(settings.output).is_outdated, ["models/tas", "projections.nc"]))


def test_a_small_job_starts_no_ray(folder, monkeypatch):
    monkeypatch.setattr(melt, "task_pool", lambda *_: nullcontext(lambda *_: pytest.fail("it was fanned out")))
    assert melt.run(job(folder, table(melt_gt=MELT), workers=None))[0].runs.tolist() == [4, 4, 4]


def test_a_large_job_goes_to_ray(folder, monkeypatch):
    monkeypatch.setattr(melt, "task_pool", lambda *_: nullcontext(lambda *_: sys.exit("it was fanned out")))
    monkeypatch.setattr("ice.stages.melt.inputs.SMALL_JOB_BYTES", 0)
    monkeypatch.setattr("ice.stages.melt.fields.FEW_FILES", 0)
    settings = job(folder, table(melt_gt=MELT), workers=None)
    with pytest.raises(SystemExit, match="it was fanned out"):
        melt.train(settings)


def test_deleted_outputs_are_made_again(folder):
    settings = job(folder, table(mass_loss=MELT), report={"compare": folder / "target.csv"})
    melt.run(settings)
    for name in ("comparison.csv", "datasets.csv", "report-files/sea_level.pdf"):
        (folder / "out" / name).unlink()
        melt.run(settings)
        assert (folder / "out" / name).exists()


def test_regions_and_quantities_are_projected_in_one_run_and_add_up(folder):
    shares = {"North": 0.2, "South": 0.8, "Total": 1}
    parts = [
        table(runoff_gt=share * MELT, smb_gt=share * (700 - MELT)).assign(region=name) for name, share in shares.items()
    ]
    summary, _ = melt.run(job(folder, pd.concat(parts), report={"compare": folder / "target.csv"}))
    found = summary[summary.experiment == "ssp585"].set_index(["quantity", "region"])["mean"]
    expected = true_change(MELT, "ssp585").mean() * np.array([1, 0.2, 0.8, -1, -0.2, -0.8])
    np.testing.assert_allclose(found, expected, rtol=0.02)
    assert found.runoff_gt.total == pytest.approx(found.runoff_gt.North + found.runoff_gt.South)
    assert len(list((folder / "out/parts/projection/tas").iterdir())) == 12

    stored = xr.load_dataset(folder / "out/projections.nc")
    assert stored.change.dims == ("quantity", "region", "run", "predictor", "year")
    lost = (MELT[2] - MELT[0].sel(year=slice(1979, 1998)).mean()).sum() / 362.5
    assert stored.sea_level.sel(quantity="smb_gt", year=2100)[:, 2].sum() == pytest.approx(lost.item(), rel=0.03)
    assert set(pd.read_csv(folder / "out/sea_level.csv").quantity) == {"smb_gt"}
    assert len(pd.read_csv(folder / "out/validation.csv").groupby(["quantity", "region"])) == 4
    assert len(pd.read_csv(folder / "out/comparison.csv").groupby(["quantity", "region"])) == 6


def test_a_regional_models_files_are_summed_by_basin_and_learned(folder):
    maps = {"MSK": [[100.0, 50]], "AREA": [[4e5, 8e5]], "LON": [[-50.0, -40]], "LAT": [[70.0, 70]]}
    grid = xr.Dataset({name: (("y", "x"), values) for name, values in maps.items()}, {"y": [0.0], "x": [0.0, 5]})
    grid.AREA.attrs["units"] = "km^2"
    xr.Dataset({"basin": (("y", "x"), [[1, 2]])}, grid.coords).to_netcdf(folder / "basins.nc")
    runs = []
    for place, model in enumerate("ABC"):
        gigatonnes = MELT[3 * place].fillna(MELT[3 * place + 2]).values
        runoff = gigatonnes[:, None, None] * [[0.25, 0.75]] / 4e5 * 1e6  # each cell has 400,000 km2 of ice
        data = grid.assign(RU=(("TIME", "y", "x"), runoff, {"units": "mmWE/year"}))
        data.assign_coords(TIME=pd.to_datetime([f"{year}-07-01" for year in MELT.year.values])).to_netcdf(
            folder / f"{model}.nc"
        )
        runs.append({"model": model, "experiment": "SSP5-8.5", "member": "r1i1p1f1", "files": folder / f"{model}.nc"})
    regional = {"runs": runs, "variables": "RU", "basins": folder / "basins.nc"}
    summary, _ = melt.run(job(folder, {}, training={"target": None, "regional_model": regional}))
    found = summary[summary.experiment == "ssp585"]
    assert found.region.tolist() == ["total", "1", "2"]
    np.testing.assert_allclose(
        found.simulated, true_change(MELT, "ssp585")[:3].mean() * np.array([1, 0.25, 0.75]), rtol=1e-4
    )
    np.testing.assert_allclose(found.mean_of_simulated_models, found.simulated, rtol=0.02)


def test_a_target_with_no_history_is_used_as_it_is(folder):
    melt.run(job(folder, table(mass_balance=-MELT.sel(year=slice(2015, None)))))
    found = xr.load_dataset(folder / "out/projections.nc").sea_level.sel(year=2100)
    np.testing.assert_allclose(found, MELT.sel(year=slice(2015, None)).sum("year", min_count=1) / 362.5, rtol=0.02)


def test_models_are_screened_by_a_table_and_the_headline_says_so(folder):
    (folder / "tcr.csv").write_text("Model;TCR K\na;1,5\nB;2,0\nC;2,8\nD;\n")
    screen = {"table": folder / "tcr.csv", "column": "TCR K", "range": [1.4, 2.2]}
    summary, left_out = melt.run(job(folder, table(melt_gt=MELT), report={"screen": screen}))
    assert means(summary).ssp585 == pytest.approx(true_change(MELT, "ssp585")[["A", "B"]].mean(), rel=0.03)
    assert set(left_out.model) == {"D"}
    assert "from 1.4 to 2.2 in tcr.csv, which keeps 2 of 4" in (folder / "out/headline.txt").read_text()
