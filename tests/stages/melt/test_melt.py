import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.runs import Run
from ice.melt.emulator import Emulator
from ice.melt.settings import MeltSettings
from ice.stages import melt
from ice.synthetic.cmip import Model, melt_of


def write_model(archive, model, experiments=("historical", "ssp126", "ssp585"), members=1):
    runs = [
        Run(model.name, experiment, f"r{member + 1}i1p1f1") for experiment in experiments for member in range(members)
    ]
    return {run: model.write(archive, run, "tas") for run in runs}


def stamps(output, kind="projection"):
    return {path: path.stat().st_mtime_ns for path in (output / "parts" / kind).rglob("*.npy")}


def test_the_atlas_job(tmp_path, real_data):
    folder = real_data / "melt"
    training = {"fields": folder / "atlas_cmip?_summer.nc", "target": folder / "mar_runoff.csv"}
    ensemble = {"fields": folder / "atlas_cmip6_summer.nc"}
    report = {"compare": folder / "mar_runoff.csv"}
    summary, left_out = melt.run(
        MeltSettings(output=tmp_path, workers=1, training=training, ensemble=ensemble, predictors="tas", report=report)
    )
    rmse = pd.read_csv(tmp_path / "validation.csv").set_index("method").rmse
    assert rmse[["linear", "cubic", "ridge"]].tolist() == pytest.approx([68, 79, 62], abs=1)
    assert rmse["network"] <= 57
    assert (summary.runs.tolist(), len(left_out)) == ([35, 32, 34, 30, 34], 0)
    emulator = pd.read_csv(tmp_path / "uncertainty.csv").set_index("year").emulator
    errors = Emulator.load(tmp_path / "models/tas").held_out_errors.reset_index(name="error")
    assert emulator[2100] > 2 * emulator[2015]
    for period in ((2015, 2040), (2081, 2100)):
        own = errors[errors.year.between(*period)]
        assert 0.58 <= (own.error.abs() <= own.year.map(emulator)).mean() <= 0.8
    assert pd.read_csv(tmp_path / "comparison.csv").in_training.tolist() == [True] * 3
    assert "melt" not in (tmp_path / "report.html").read_text().split("</h1>")[0]


def test_real_maps(tmp_path, real_data):
    folder = real_data / "melt"
    training = {"fields": folder / "ncep_summer.nc", "target": folder / "racmo_melt.csv"}
    ensemble = {"fields": folder / "cmip_files/access"}
    melt.run(
        MeltSettings(
            output=tmp_path,
            workers=1,
            training=training,
            ensemble=ensemble,
            predictors="tas",
            baseline=[2000, 2012],
        )
    )
    assert pd.read_csv(tmp_path / "validation.csv").set_index("method").correlation["linear"] == pytest.approx(
        0.67, abs=0.01
    )
    assert xr.load_dataset(tmp_path / "projections.nc").change.count("year").values.ravel().tolist() == [
        15,
        11,
    ]
    assert "6 target years have no fields" in (tmp_path / "ice.log").read_text()


def test_the_planted_change_comes_back_and_report_options_need_no_archive(melt_file):
    archive, output = melt_file.parent / "archive", melt_file.parent / "out"
    models = [Model("A", 0.8, rows=10, calendar="360_day"), Model("B", 1.2, rows=15), Model("C", 2.2)]
    write_model(archive, models[0], members=2)
    write_model(archive, models[1])
    write_model(archive, models[2], ("historical", "ssp585"))
    summary, _ = melt.run(MeltSettings.load(melt_file))

    def planted(model, experiment, first, last, members=1):
        def mean(name, years):
            return np.mean(
                [melt_of(model.warming(Run(model.name, name, f"r{n + 1}i1p1f1"))).loc[years] for n in range(members)]
            )

        return mean(experiment, slice(first, last)) - mean("historical", slice(1979, 1998))

    low = [planted(models[0], "ssp126", 2081, 2100, 2), planted(models[1], "ssp126", 2081, 2100)]
    row = summary.set_index("experiment").loc["ssp126"]
    assert [row["mean"], row.model_sd] == pytest.approx([np.mean(low), np.std(low)], abs=3)  # 0.04 K of weather
    assert (row.models, row.runs) == (2, 3)
    assert row.global_tas == pytest.approx(0.7 * (0.53 + 75.5 / 85), abs=0.1)
    assert summary["mean"][0] == pytest.approx(400, rel=0.02)
    stored = xr.load_dataset(output / "projections.nc")
    flagged = stored.outside.sel(year=slice(2095, 2100)).any(["predictor", "year"])
    assert stored.model[flagged].values.tolist() == ["C"]

    shutil.rmtree(archive)
    options = ["report.complete_models=true", "report.period=[2041, 2060]", "report.weights={a: 3}"]
    row = melt.report(MeltSettings.load(melt_file, options))[0].set_index("experiment").loc["ssp585"]
    expected = (3 * planted(models[0], "ssp585", 2041, 2060, 2) + planted(models[1], "ssp585", 2041, 2060)) / 4
    assert [row["mean"], row.models] == pytest.approx([expected, 2], rel=0.03)
    assert set(pd.read_csv(output / "summary.csv").period) == {"1979-1998", "2041-2060"}


@pytest.mark.parametrize("predictor", ["tas", "prsn"])
def test_global_temperature_is_the_whole_years_whether_or_not_summers_are_read_apart(melt_file, predictor):
    model, run = Model("A", calendar="standard"), Run("A", "historical", "r1i1p1f1")
    path, _ = (model.write(melt_file.parent / "archive", run, variable) for variable in ("tas", "prsn"))
    melt.project(MeltSettings.load(melt_file, [f"predictors={predictor}"]))
    tas = xr.load_dataset(path).tas.astype(float)
    monthly, days = tas.weighted(np.cos(np.deg2rad(tas.lat))).mean(["lat", "lon"]), tas.time.dt.days_in_month
    expected = (monthly * days).groupby("time.year").sum() / days.groupby("time.year").sum()
    np.testing.assert_allclose(
        xr.load_dataset(melt_file.parent / "out/projections.nc").global_tas[0], expected, atol=1e-3
    )


def test_a_run_that_ends_early_is_projected_but_not_summarised(melt_file):
    path = list(write_model(melt_file.parent / "archive", Model("A")).values())[-1]
    xr.load_dataset(path, decode_times=False).isel(time=slice(-36)).to_netcdf(path)
    summary, _ = melt.run(MeltSettings.load(melt_file))
    assert summary.runs.tolist() == [1, 1, 0]
    assert xr.load_dataset(melt_file.parent / "out/projections.nc").change[-1].count() == 83


def test_a_corrupt_file_costs_one_item_and_is_named_everywhere(melt_file, ice):
    output = melt_file.parent / "out"
    path = write_model(melt_file.parent / "archive", Model("A"), members=2)[Run("A", "ssp585", "r2i1p1f1")]
    whole = path.read_bytes()
    path.write_bytes(whole[:50_000])
    status, printed, _ = ice("melt", "run", melt_file)
    assert status == 0
    summary = pd.read_csv(output / "summary.csv")
    assert summary.runs.tolist() == [2, 2, 1]
    assert summary.left_out[2] == "A ssp585 r2i1p1f1 tas"
    assert "A ssp585 r2i1p1f1 tas" in printed.splitlines()[-1]
    assert path.name in (output / "report.html").read_text()
    assert path.name in (output / "inventory.csv").read_text()

    path.write_bytes(whole)
    assert melt.run(MeltSettings.load(melt_file))[0].runs.tolist() == [2, 2, 2]


def test_adding_a_model_or_retraining_redoes_only_what_depends_on_it(tmp_path, trained):
    overrides = [f"output={tmp_path / 'out'}", f"ensemble.fields={tmp_path / 'archive'}", "predictors=tas"]
    write_model(tmp_path / "archive", Model("A"))
    melt.run(MeltSettings.load(trained / "melt.yaml", overrides))
    first = stamps(tmp_path / "out")
    write_model(tmp_path / "archive", Model("B"))
    melt.run(MeltSettings.load(trained / "melt.yaml", overrides))
    second, warming = stamps(tmp_path / "out"), stamps(tmp_path / "out", "warming")
    assert (len(first), len(second)) == (3, 6)
    assert first.items() < second.items()

    melt.run(MeltSettings.load(trained / "melt.yaml", [*overrides, "training.seed=5"]))
    assert not second.items() & stamps(tmp_path / "out").items()
    assert stamps(tmp_path / "out", "warming") == warming


@pytest.mark.ray
def test_a_job_killed_on_ray_resumes_to_the_same_result(melt_file):
    output = melt_file.parent / "out"
    for name in "ABCD":
        write_model(melt_file.parent / "archive", Model(name), members=4)
    shutil.copytree(output, output.with_name("whole"))
    melt.project(MeltSettings.load(melt_file, [f"output={output.with_name('whole')}"]))

    command = [sys.executable, "-m", "ice", "melt", "project", melt_file, "workers=2"]
    with subprocess.Popen(command) as job:
        while len(stamps(output)) < 10 and job.poll() is None:
            time.sleep(0.01)
        job.kill()
    early = dict(sorted(stamps(output).items(), key=lambda item: item[1])[:5])
    assert not (output / "projections.nc").exists()
    subprocess.run(command, check=True)
    assert early.items() < stamps(output).items()
    xr.testing.assert_allclose(
        *(xr.load_dataset(output.with_name(name) / "projections.nc") for name in ("out", "whole"))
    )


def test_models_with_other_baselines_train_as_one(tmp_path):
    """Each model is warmer and melts more by a constant, which must not be learned as an effect of warmth."""
    years, runs = np.arange(1979, 2015), [Run(name, "historical", "r1") for name in ("A", "=B<i>", "C")]
    warming = np.random.default_rng(0).normal(size=(3, 36))
    coords = {field: ("run", list(names)) for field, names in zip(Run._fields, zip(*runs, strict=True), strict=True)}
    tas = xr.DataArray(
        (warming + np.array([[0], [5], [-7]]))[..., None] * [1, 0.5],
        coords | {"year": years, "region": ["GIC", "ARO"]},
        ("run", "year", "region"),
    )
    tas.assign_attrs(units="degC").to_dataset(name="tas").to_netcdf(tmp_path / "summers.nc")
    rows = [
        (*run, year, level + 50 * value)
        for run, level, own in zip(runs, (300, 900, 600), warming, strict=True)
        for year, value in zip(years, own, strict=True)
    ]
    pd.DataFrame(rows, columns=[*Run._fields, "year", "melt"]).to_csv(tmp_path / "melt.csv", index=False)
    training = {"fields": tmp_path / "summers.nc", "target": tmp_path / "melt.csv", "penalties": 1e-4}
    summary, _ = melt.run(
        MeltSettings(
            output=tmp_path / "out",
            workers=1,
            training=training,
            ensemble={"fields": training["fields"]},
            predictors="tas",
        )
    )
    assert pd.read_csv(tmp_path / "out/validation.csv").set_index("method").rmse["linear"] < 1e-3
    assert summary["mean"][0] == pytest.approx(600 + 50 * warming[:, :20].mean(), abs=1)
    assert "'=B<i>" in (tmp_path / "out/inventory.csv").read_text()
    assert "=B&lt;i&gt;" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("stage", "override", "message"),
    [
        ("train", "training.target=extra.csv", "the run Teacher ssp245 r1i1p1f1 has no fields"),
        ("train", "baseline=[1900, 1910]", "no usable historical run in the baseline years 1900-1910"),
        ("train", "training.fields=cut.nc", "cut.nc: is truncated"),
        ("inventory", "ensemble.models=Teecher", "'teecher' matches no model"),
        ("project", "workers=1", "Run `ice melt train` first"),
        ("report", "workers=1", "Run `ice melt project` first"),
    ],
)
def test_bad_input_exits_with_status_2(tmp_path, monkeypatch, trained, ice, stage, override, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "extra.csv").write_text((trained / "melt.csv").read_text() + "Teacher,ssp245,r1i1p1f1,2050,500\n")
    (tmp_path / "cut.nc").write_bytes(next(trained.rglob("tas_*.nc")).read_bytes()[:9000])
    status, _, error = ice("melt", stage, trained / "melt.yaml", "output=out", "predictors=tas", override)
    assert status == 2
    assert message in error
