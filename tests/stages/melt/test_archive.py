"""What real archives do to a reader, one case at a time."""

import json
import shutil

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.runs import Run
from ice.melt.emulator import Emulator
from ice.melt.settings import MeltSettings
from ice.stages import melt
from ice.synthetic.cmip import Model

MODEL = Model("M", rows=12)
PAST, FUTURE = Run("M", "historical", "r1i1p1f1"), Run("M", "ssp585", "r1i1p1f1")


@pytest.fixture
def job(melt_file):
    class Job:
        archive, output = melt_file.parent / "archive", melt_file.parent / "out"

        def write(self, variable="tas", model=MODEL, runs=(PAST, FUTURE)):
            return [model.write(self.archive, run._replace(model=model.name), variable) for run in runs]

        def project(self, *overrides):
            """The inventory by "model experiment", and the change."""
            table = melt.project(MeltSettings.load(melt_file, overrides))
            return table.set_index(table.model + " " + table.experiment), xr.load_dataset(
                self.output / "projections.nc"
            ).change

    return Job()


def rewrite(path, change, to=None):
    data = change(xr.load_dataset(path, decode_times=False))
    (to or path).parent.mkdir(parents=True, exist_ok=True)
    data.to_netcdf(to or path)


def scaled(variable, factor, offset=0, **attrs):
    return lambda data: data.assign(
        {variable: (data[variable] * factor + offset).assign_attrs(data[variable].attrs | attrs)}
    )


def test_the_folded_first_layer_equals_the_steps_in_turn(job):
    paths = job.write(runs=(PAST, PAST._replace(member="r2i1p1f1"), FUTURE._replace(member="r7i1p1f1")))
    emulator = Emulator.load(job.output / "models/tas")

    def summers(path):
        tas = xr.load_dataset(path).tas.astype(float)
        tas = tas.sel(time=tas.time.dt.month.isin([6, 7, 8]))
        return (tas * tas.time.dt.days_in_month).groupby("time.year").sum() / 92

    runs = list(map(summers, paths))
    baseline = xr.concat(runs[:2], "member").sel(year=slice(1979, 1998)).mean(["member", "year"])
    climatology = emulator.fitted.climatology
    melts = [emulator.predict((run - baseline).interp_like(climatology) + climatology) for run in runs]
    level = xr.concat(melts[:2], "member").sel(year=slice(1979, 1998)).mean()
    _, change = job.project()
    np.testing.assert_allclose(change[2, 0].dropna("year"), melts[2] - level, atol=0.01)
    stored = xr.load_dataset(job.output / "projections.nc")
    np.testing.assert_allclose(stored.contribution.sum("unit", skipna=False), change, atol=1e-3)
    np.testing.assert_allclose(stored.level, level, atol=0.01)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.isel(lat=slice(None, None, -1)),
        lambda data: data.assign_coords(lon=(data.lon + 180) % 360 - 180).sortby("lon"),
        lambda data: data.isel(lon=[*range(24), 0]).assign_coords(lon=np.arange(25) * 15.0),
        lambda data: data.assign_coords(lat=data.lat + 2e-6, lon=data.lon - 2e-6),
        lambda data: data.rename(lat="latitude", lon="longitude").transpose("time", "longitude", ...),
        scaled("tas", 1, -273.15, units="degC"),
    ],
    ids=["descending", "from -180", "0 and 360", "sixth decimal", "transposed", "Celsius"],
)
def test_layouts_of_one_grid_give_one_answer(job, change):
    _, future = job.write()
    _, expected = job.project()
    rewrite(future, change)
    xr.testing.assert_allclose(job.project()[1], expected, atol=0.05)


def test_the_scenario_wins_from_its_first_year(job):
    _, future = job.write()
    rewrite(future, lambda data: data.assign_coords(time=data.time.assign_attrs(units="days since 2013-01-01")))
    future.rename(future.with_name(future.name.replace("201501-210012", "201301-209812")))
    inventory, change = job.project()
    assert inventory.last_year["M historical"] == 2012
    assert change.sel(year=[2012, 2013]).notnull().values[:, 0].tolist() == [[True, False], [False, True]]


def test_the_newest_complete_version_on_one_grid_in_the_monthly_table(job):
    past, future = job.write()
    _, expected = job.project()

    def beside(path, *swaps):
        for old, new in swaps:
            path = type(path)(str(path).replace(old, new))
        return path

    warm = scaled("tas", 1, 3)
    rewrite(future, warm, beside(future, ("v20200101", "v20190101")))
    rewrite(future, lambda data: warm(data).isel(time=slice(240)), beside(future, ("v20200101", "v20210101")))
    rewrite(future, warm, beside(future, ("/gn/", "/gr/"), ("_gn_", "_gr_"), ("v20200101", "v20220101")))
    for table in ("Omon", "day"):
        rewrite(past, warm, beside(past, ("Amon", table)))
    inventory, change = job.project()
    xr.testing.assert_equal(change, expected)
    assert inventory.reason["M ssp585"] == "tas v20200101 is used, as v20210101 is incomplete"
    assert (
        pd.read_csv(job.output / "datasets.csv")[["grid_label", "version"]].values.tolist() == [["gn", "v20200101"]] * 2
    )


@pytest.mark.parametrize(
    ("predictor", "variable", "change", "reason"),
    [
        ("prsn", "prsn", scaled("prsn", 1e-3), "implausible magnitude for snowfall"),
        ("clt", "clt", scaled("clt", 0.01), "implausible magnitude for cloud cover"),
        ("tas", "tas", scaled("tas", 1, units="furlongs"), "units 'furlongs'"),
        ("tas", "tas", lambda data: data.sel(lat=slice(0, 90)), "does not span the training grid"),
        (
            "tas",
            "tas",
            lambda data: data.isel(lon=slice(None, None, 2)),
            "another grid than its model's baseline",
        ),
        ("tas", "tas", lambda data: data.stack(i=["lat", "lon"]).reset_index("i"), "unstructured"),
        ("tas", "tas", lambda data: data.isel(time=slice(None, None, 6)), "no complete summer"),
        ("zg500", "zg", lambda data: data.assign(zg=data.zg.where(data.lat < 50)), "masked or missing cells"),
    ],
)
def test_an_unusable_run_is_excluded_with_its_reason(job, predictor, variable, change, reason):
    rewrite(job.write(variable)[1], change)
    inventory, projected = job.project(f"predictors={predictor}")
    assert inventory.status.tolist() == ["ok", "excluded"]
    assert reason in inventory.reason["M ssp585"]
    assert projected.experiment.values.tolist() == ["historical"]


def test_a_few_cells_under_the_terrain_are_filled_and_noted(job):
    paths = job.write("zg")
    _, expected = job.project("predictors=zg500")
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            file["zg"][:, :, 8, 6] = np.ma.masked
    inventory, change = job.project("predictors=zg500")
    assert inventory.reason["M ssp585"] == "1 masked cells are filled from their neighbours"
    xr.testing.assert_allclose(change, expected, atol=3)


def test_a_run_keeps_the_predictors_it_has_and_a_model_needs_a_baseline(job):
    for variable in ("tas", "rsds"):
        job.write(variable)
    job.write("rlds", runs=[PAST])
    job.write(model=Model("N"), runs=[FUTURE])
    inventory, change = job.project("predictors=tas,radiation")
    assert change.notnull().any("year").sel(predictor=["tas", "radiation"]).values.tolist() == [
        [True, True],
        [True, False],
    ]
    assert "has no rlds beside it" in inventory.reason["M ssp585"].iloc[-1] + inventory.reason["M ssp585"].iloc[0]
    assert "no usable historical run in the baseline years 1979-1998" in inventory.reason["N ssp585"]


def test_selection_and_other_experiments(job):
    _, future = job.write()
    job.write(model=Model("EC-Earth3"))
    shutil.copy(future, job.archive / future.name.replace("ssp585", "piControl"))
    inventory, _ = job.project("ensemble.exclude.models=ec-*")
    assert inventory.index[inventory.status == "ok"].tolist() == ["M historical", "M ssp585"]
    inventory, _ = job.project("ensemble.experiments=piControl", "ensemble.models=m")
    assert inventory.index[inventory.status == "ok"].tolist() == ["M historical", "M piControl"]


def test_cmip5_names_catalogues_and_cesm_files_give_the_same_change(job, tmp_path):
    paths = job.write("prsn")
    _, expected = job.project("predictors=prsn")
    for run, path, compset in zip((PAST, FUTURE), paths, ("BHIST", "BSSP585cmip6"), strict=True):
        rewrite(
            path,
            lambda data: data,
            tmp_path / f"cmip5/v1/prsn/prsn_Amon_M_{run.experiment}_r1i1p1.nc",
        )
        data = xr.load_dataset(path, decode_times=False).assign_attrs(case=f"b.e21.{compset}.f09_g17.CMIP6.001")
        parts = {
            name: (data.prsn * share / 1000).assign_attrs(units="m/s")
            for name, share in (("PRECSC", 0.3), ("PRECSL", 0.7))
        }
        (tmp_path / "cesm").mkdir(exist_ok=True)
        data.drop_vars("prsn").assign(parts).to_netcdf(tmp_path / f"cesm/{compset}.cam.h0.nc")
    rows = [
        {
            "source_id": "M",
            "experiment_id": run.experiment,
            "member_id": "r1",
            "variable_id": "prsn",
            "uri": path,
        }
        for run, path in zip((PAST, FUTURE), paths, strict=True)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "list.csv.gz", index=False)
    (tmp_path / "list.json").write_text(json.dumps({"catalog_file": "list.csv.gz", "assets": {"column_name": "uri"}}))
    for fields in ("cmip5", "cesm", "list.json"):
        np.testing.assert_allclose(
            job.project("predictors=prsn", f"ensemble.fields={tmp_path / fields}")[1], expected, atol=0.01
        )


def test_every_real_folder_is_used_ignored_or_excluded_with_a_true_reason(tmp_path, real_data):
    def inventory(folder):
        ensemble = {"fields": real_data / "melt" / folder}
        table = melt.inventory(
            MeltSettings(
                output=tmp_path,
                workers=1,
                ensemble=ensemble,
                predictors="tas,prsn,radiation",
                baseline=[2000, 2012],
            )
        )
        return dict(zip(table.model + " " + table.experiment, table.reason, strict=True))

    assert inventory("CMIP6") == {}
    assert inventory("cmip_files/access") == {"ACCESS-ESM1-5 historical": "", "ACCESS-ESM1-5 ssp126": ""}
    assert "does not span Greenland" in inventory("cmip_files/hadgem2")["HadGEM2-ES rcp85"]
    assert all(
        "No such file" in reason or "not selected" in reason
        for reason in inventory("catalogs/cmip6-netcdf.json").values()
    )
    expected = {
        "ACCESS-ESM1-5 historical": "no complete summer",
        "ACCESS-ESM1-5 ssp126": "no usable historical run",
        "AWI-ESM-1-1-LR 1pctCO2": "neither historical nor a scenario",
        "CESM1 BLMTRC5CN": "neither historical nor a scenario",
        "FGOALS-g3 historical": "no complete summer",
        "ICON-ESM-LR historical": "unstructured",
        "INM-CM5-0 historical": "has no rsds",
        "INM-CM5-0 ssp245": "has no rsds",
    }
    odd = inventory("cmip_files/odd")
    assert {run: reason for run, reason in expected.items() if reason in odd[run]} == expected
    assert odd.keys() == expected.keys()
