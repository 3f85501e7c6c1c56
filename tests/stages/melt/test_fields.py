"""Files that people have worked on give the summers of the files as issued, or are refused with the true cause."""

import gzip
import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.core.runtime.fanout import in_process
from ice.core.store import Store
from ice.melt.archive.datasets import Maps
from ice.melt.settings import Ensemble
from ice.stages.melt.fields import Fields
from ice.synthetic.cmip import Model

PAST, FUTURE = Run("M", "historical", "r1i1p1f1"), Run("M", "ssp585", "r1i1p1f1")
SPANS = {PAST: "197501-201412", FUTURE: "201501-210012"}
BASELINE = 1979, 1998
needs_cdo = pytest.mark.skipif(not shutil.which("cdo"), reason="cdo is not installed")
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(onsolidated metadata|does not have a Zarr V3 spec|encoding does not have units)"
)


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    """The two runs as data sets, with the attributes of CMIP6."""
    folder = tmp_path_factory.mktemp("issued")
    return {
        run: xr.load_dataset(Model("M").write(folder, run, "tas"), decode_times=False).assign_attrs(
            source_id="M", experiment_id=run.experiment, variant_label=run.member, table_id="Amon"
        )
        for run in SPANS
    }


def summers_of(data):
    by_month = data.tas.values.astype(float).reshape(-1, 12, data.lat.size * data.lon.size)
    return np.average(by_month[:, 5:8], axis=1, weights=[30, 31, 31])


def name_of(run, table="Amon", span=None):
    return f"tas_{table}_{'_'.join(run)}_gn_{span or SPANS[run]}.nc"


def warmer(data, by=1):
    return data.assign(tas=data.tas.copy(data=data.tas.values + by))


@pytest.fixture
def archive(tmp_path, issued):
    class Archive:
        folder = tmp_path / "archive"

        def put(self, data, name):
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            data.drop_encoding().to_netcdf(path) if path.suffix == ".nc" else data.drop_encoding().to_zarr(path)
            return path

        def put_issued(self, *runs, folder=""):
            return [self.put(issued[run], folder + name_of(run)) for run in runs or SPANS]

        def read(self, location=None, predictor="tas"):
            ensemble = Ensemble(fields=[location or self.folder])
            self.fields = Fields.listed(ensemble.fields, Store(tmp_path / "out"), in_process, {"tas"}, ensemble)
            datasets = self.fields.datasets("survey", predictor, None, BASELINE, ensemble)
            return {dataset.run: dataset for dataset in (*datasets, *self.fields.unknown)}

        def check(self, runs=SPANS, tolerance=1e-4, location=None):
            """These runs, and no others, are used, and have the summers of the two that were issued."""
            found = self.read(location)
            assert {run: dataset.reason for run, dataset in found.items()} == dict.fromkeys(runs, "")
            for run, original in zip(runs, SPANS, strict=True):
                years, maps = zip(*Maps(found[run]).summers(found[run].years), strict=True)
                assert years[0] == int(SPANS[original][:4])
                np.testing.assert_allclose(maps, summers_of(issued[original]), atol=tolerance, rtol=0)
            return found

    return Archive()


def merged(issued):
    future = issued[FUTURE]
    later = future.assign(time_bnds=future.time_bnds + 40 * 365).assign_coords(time=future.time + 40 * 365)
    return xr.concat([issued[PAST], later], "time", data_vars="minimal")


def cdo(operators, *paths):
    paths[-1].parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cdo", "-s", "-w", *operators.split(), *paths], check=True)


# Two sources for one month


def test_a_second_download_counts_once_and_another_run_is_refused_with_both_names(archive, issued):
    archive.put_issued()
    archive.put_issued(folder="again/")
    archive.check()
    other = archive.put(warmer(issued[FUTURE]), "again/" + name_of(FUTURE))
    reason = archive.read()[FUTURE].reason
    assert "different values" in reason
    assert str(other) in reason
    assert str(archive.folder / name_of(FUTURE)) in reason


def test_a_repeated_stretch_counts_once_if_it_is_equal(archive, issued):
    archive.put_issued(FUTURE)
    repeated = issued[PAST].isel(time=[*range(480), *range(469, 480)])
    archive.put(repeated, name_of(PAST))
    archive.check()
    archive.put(warmer(repeated, np.arange(491)[:, None, None] // 480), name_of(PAST))
    assert "holds tas in 2014-06 twice" in archive.read()[PAST].reason


def test_latest_beats_a_sibling_and_is_followed_when_it_moves(archive, issued):
    archive.put_issued(PAST)
    archive.put_issued(FUTURE, folder="v1/")
    archive.put(warmer(issued[FUTURE]), "v20110101/" + name_of(FUTURE))
    assert archive.read()[FUTURE].parts[0].version == "v20110101"
    (archive.folder / "latest").symlink_to("v1")
    archive.check()


def test_a_loose_copy_is_held_against_the_version_folders(archive, issued):
    archive.put_issued(folder="v20190101/")
    for folder in ("", "v20180101/"):
        archive.put(warmer(issued[FUTURE]), folder + name_of(FUTURE))
    assert "different values" in archive.read()[FUTURE].reason
    archive.put_issued(FUTURE)
    archive.check()


def test_a_run_in_two_summer_files_counts_once_if_it_is_equal(archive, issued):
    names = {key: ("run", [name]) for key, name in PAST._asdict().items()}
    coords = {"year": range(1975, 2015), "lat": issued[PAST].lat, "lon": issued[PAST].lon, **names}
    data = xr.Dataset({"tas": (("run", "year", "lat", "lon"), summers_of(issued[PAST]).reshape(1, 40, 12, 24))}, coords)
    archive.put(data, "b.nc")
    archive.put(data.isel(year=slice(10)), "a.nc")
    assert len(archive.read()[PAST].years) == 40
    archive.put(warmer(data), "a.nc")
    assert "other years or values" in archive.read()[PAST].reason


# The length of a step


def daily(data):
    days = np.arange(data.time_bnds.values[-1, 1])
    steps = np.searchsorted(data.time_bnds.values[:, 1], days, "right")
    return data.drop_vars("time_bnds").isel(time=steps).assign_coords(time=("time", days + 0.5, data.time.attrs))


def test_daily_means_make_a_month_only_if_all_are_there(archive, issued):
    for run in SPANS:
        archive.put(daily(issued[run]), name_of(run, "day"))
    archive.check()
    archive.put(daily(issued[PAST]).drop_isel(time=365 * 30 + 200), name_of(PAST, "day"))
    assert archive.read()[PAST].notes == ("part or all of the summer is missing in 2005",)


def test_seasons_resampled_by_xarray(archive):
    for path in archive.put_issued():
        xr.load_dataset(path).resample(time="QS-DEC").mean(keep_attrs=True).to_netcdf(path)
    archive.check(tolerance=0.02)


def test_axes_are_known_by_their_units(archive, issued):
    for run in SPANS:
        archive.put(issued[run].rename(time="t", lat="y", lon="x"), name_of(run))
    archive.check()


def test_a_climatology_is_no_series(archive, issued):
    year = issued[PAST].isel(time=slice(12))
    archive.put(year.assign_coords(time=year.time.assign_attrs(climatology="time_bnds")), name_of(PAST))
    assert "holds a climatology" in archive.read()[PAST].reason


def test_one_step_a_year_with_no_bounds_is_not_taken_for_a_summer(archive, issued):
    archive.put(issued[PAST].isel(time=slice(6, None, 12)).drop_vars("time_bnds"), name_of(PAST))
    assert "annual steps, and no time bounds" in archive.read()[PAST].reason


# Units and lost data


def test_a_rate_per_month_follows_the_length_of_each_month(archive, issued):
    days = issued[PAST].time_bnds.diff("bnds").squeeze()
    snow = (xr.ones_like(issued[PAST].tas) * 0.2 * days).assign_attrs(units="mm/month")
    archive.put(issued[PAST].assign(prsn=snow), name_of(PAST).replace("tas", "prsn"))
    _, values = next(Maps(archive.read(predictor="prsn")[PAST]).summers([1975]))
    np.testing.assert_allclose(values, 0.2 / 86_400, rtol=1e-6)


@pytest.mark.parametrize(
    ("variable", "usual", "lost", "cause"),
    [
        ("clt", 60, np.s_[6], "only zeros in 1975-07"),
        ("tas", 280, np.s_[6, 6:], "in 1975-07: tas falls to 0 K"),
        ("prsn", 2.5e-6, np.s_[7], "only zeros in 1975-08"),
        ("prsn", 24 * 2.5e-6, np.s_[:0], "its area mean is 6e-05"),
    ],
)
def test_lost_data_and_a_factor_of_24_are_refused(archive, issued, variable, usual, lost, cause):
    values = np.full(issued[PAST].tas.shape, usual, np.float32)
    values[lost] = 0
    data = issued[PAST].assign({variable: (issued[PAST].tas.dims, values)})
    archive.put(data, name_of(PAST).replace("tas", variable))
    assert cause in archive.read(predictor=variable)[PAST].reason


def test_a_file_that_gives_nothing_is_named(archive, issued):
    archive.put_issued()
    archive.put(issued[PAST].isel(time=0), "one_map.nc")
    assert "has no variable over time" in archive.read()[Run("one_map.nc", "", "")].reason


# Identity


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("tas_Amon_M_ssp585_r1i1p1f1_gn_197501-210012.nc", {}),
        ("tas_Amon_M_historical+ssp585_r1i1p1f1_gn_197501-210012.nc", {}),
        ("tas_Amon_M_historical_ssp585_r1i1p1f1_gn_197501-210012.nc", {}),
        ("tas_Amon_M_historical_r1i1p1f1_gn_197501-210012.nc", {"history": "cdo mergetime a.nc b_ssp585.nc c.nc"}),
        ("M_ssp585_merged.nc", {}),
        ("merged.nc", {"experiment_id": "ssp585"}),
    ],
)
def test_merged_experiments_are_split(archive, issued, name, attributes):
    archive.put(merged(issued).assign_attrs(attributes), name)
    archive.check()


def test_the_historical_years_of_a_merged_file_are_compared_with_the_historical_run(archive, issued):
    archive.put(merged(issued), name_of(FUTURE, span="197501-210012"))
    archive.put_issued(PAST)
    archive.check()
    archive.put(warmer(issued[PAST]), name_of(PAST))
    assert "different values" in archive.read()[PAST].reason


def test_a_scenario_that_nothing_names_is_not_taken_for_history(archive, issued):
    archive.put(merged(issued), "merged.nc")
    found = archive.read()
    assert found[PAST].years[-1] == 2014
    assert "merged with a scenario" in found[PAST._replace(experiment="unknown scenario")].reason


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (name_of(FUTURE).replace("ssp585", "ssp126"), "named as experiment ssp126, but its attributes say ssp585"),
        (name_of(FUTURE).replace("r1i", "r2i"), "named as member r2i1p1f1"),
        (name_of(FUTURE).replace("_M_", "_N_"), "named as model N"),
        (name_of(FUTURE, span="200601-209112"), "but its name says 2006-01 to 2091-12"),
        ("my_ssp126.nc", "named as experiment ssp126"),
    ],
)
def test_a_name_that_contradicts_the_file_is_refused(archive, issued, name, cause):
    archive.put_issued(PAST)
    archive.put(issued[FUTURE], name)
    assert any(cause in dataset.reason for dataset in archive.read().values())


@pytest.mark.parametrize(
    "name",
    [
        "tas_mon_M_{}_r1i1p1f1_g025.nc",
        "tas_APmon_M_{}_r1i1p1f1_gn.nc",
        "tas_Amon_{}_M_r1i1p1f1_gn.nc",
        "tas_Amon_M_{}_r1i1p1f1_gn_regridded.nc",
        "tas_tavg-h2m-hxy-u_mon_glb_g101_M_{}_r1i1p1f1.nc",
    ],
)
def test_other_archives_names_need_no_attributes(archive, issued, name):
    for run in SPANS:
        archive.put(issued[run].drop_attrs(deep=False), name.format(run.experiment))
    archive.check()


def test_cmip7s_maximum_temperature_is_not_tas(archive, issued):
    for run in SPANS:
        branded = f"tas_{{}}-h2m-hxy-u_mon_glb_g101_{'_'.join(run)}.nc"
        archive.put(issued[run], branded.format("tavg"))
        archive.put(warmer(issued[run]), branded.format("tmaxavg"))
    archive.put(warmer(issued[PAST]).assign_attrs(branding_suffix="tmaxavg-h2m-hxy-u"), "renamed.nc")
    archive.check()
    assert archive.fields.ignored == {"tas_tmaxavg-h2m-hxy-u": 3}


def test_cesm_files_without_attributes_or_bounds_keep_their_large_ensemble_member(archive, issued):
    for run, compset in ((PAST, "BHISTcmip6"), (FUTURE, "BSSP585cmip6")):
        data = issued[run].assign_coords(time=("time", issued[run].time_bnds.values[:, 1], issued[run].time.attrs))
        data = data.drop_vars("time_bnds").rename(tas="TREFHT").drop_attrs(deep=False)
        archive.put(data, f"b.e21.{compset}.f09_g17.LE2-1231.001.cam.h0.TREFHT.nc")
    archive.check([Run("CESM2", run.experiment, "1231.001") for run in SPANS])


def test_each_physics_needs_its_own_baseline(archive, issued):
    archive.put_issued()
    other = FUTURE._replace(member="r1i1p3f1")
    archive.put(issued[FUTURE].assign_attrs(variant_label=other.member), name_of(other, span=SPANS[FUTURE]))
    assert "for physics p3" in archive.read()[other].reason
    short = issued[PAST].isel(time=slice(240, None)).assign_attrs(variant_label=other.member)
    archive.put(short, name_of(PAST._replace(member=other.member), span="199501-201412"))
    assert "only 4 of the baseline years 1979-1998" in archive.read()[other].reason


# Layouts


def test_zarr_stores_in_pangeos_tree(archive, issued):
    for run in SPANS:
        archive.put(issued[run], f"CMIP6/{'/'.join(run)}/Amon/tas/gn/v20190101")
        archive.put(warmer(issued[run]), f"CMIP6/{'/'.join(run)}/Amon/tas/gn/v20180101")
    archive.check()


@pytest.mark.parametrize("name", ["{}.nc", "tas_Amon_M_{}_r1i1p1f1_gn.nc"])
def test_each_member_along_member_id_is_a_run(archive, issued, name):
    for run in SPANS:
        tas = xr.concat(
            [warmer(issued[run]).tas, issued[run].tas], pd.Index(["r2i1p1f1", run.member], name="member_id")
        )
        archive.put(
            issued[run].assign(tas=tas.expand_dims(dcpp_init_year=[np.nan], axis=1)), name.format(run.experiment)
        )
    found = archive.read()
    assert len(found) == 4
    for member, offset in (("r1i1p1f1", 0), ("r2i1p1f1", 1)):
        _, values = next(Maps(found[FUTURE._replace(member=member)]).summers([2015]))
        np.testing.assert_allclose(values, summers_of(issued[FUTURE])[0] + offset, atol=1e-4)


def test_a_catalogue_of_the_cloud_is_refused(archive, tmp_path):
    (tmp_path / "pangeo.csv").write_text("variable_id,zstore\npr,gs://bucket/pr")
    with pytest.raises(InputError, match="lists no local file"):
        archive.read(tmp_path / "pangeo.csv")


def test_a_catalogue_keeps_only_the_rows_that_may_be_read(archive, tmp_path):
    rows = [f"M;{run.experiment};r1i1p1f1;day;tas;absent{n}.nc" for run in SPANS for n in range(50)]
    rows += [
        f"M;{run.experiment};r1i1p1f1;Amon;tas;{path}" for run, path in zip(SPANS, archive.put_issued(), strict=True)
    ]
    rows += [f"M;historical;r1i1p1f1;Omon;tos;absent{n}.nc" for n in range(50)]
    lines = ["A title", "Source_ID;experiment_id;member_id;table_id;variable_id;uri", "", *rows]
    (tmp_path / "site.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    (tmp_path / "site.json").write_text(json.dumps({"catalog_file": "site.csv.gz", "assets": {"column_name": "uri"}}))
    archive.check(location=tmp_path / "site.json")
    assert (len(archive.fields.entries), archive.fields.ignored) == (2, {"tos": 50})


# What users do with cdo and xarray


@needs_cdo
@pytest.mark.parametrize(
    ("operators", "tolerance"),
    [
        ("monmean", 1e-4),
        ("daysum", 1e-4),
        ("-f nc copy", 1e-4),
        ("-a copy", 1e-4),
        ("selmon,6,7,8", 1e-4),
        ("sellonlatbox,-180,180,-90,90", 1e-4),
        ("seasmean", 0.02),  # cdo does not weight the months by their length
        ("yearmean -selmon,6,7,8", 0.02),
    ],
)
def test_cdo_leaves_the_summers_as_they_were(archive, tmp_path, operators, tolerance):
    for path in archive.put_issued():
        cdo(operators, path, tmp_path / "worked" / path.name)
    archive.check(tolerance=tolerance, location=tmp_path / "worked")


@needs_cdo
def test_cdo_mergetime(archive, tmp_path):
    cdo("mergetime", *archive.put_issued(), tmp_path / "worked/merged.nc")
    archive.check(location=tmp_path / "worked")


@needs_cdo
@pytest.mark.parametrize("operator", ["sellonlatbox,-80,0,50,90", "remapbil,r48x25"])
def test_cdo_on_another_grid_leaves_greenland_as_it_was(archive, issued, tmp_path, operator):
    for path in archive.put_issued():
        cdo(operator, path, tmp_path / "worked" / path.name)
    original, worked = (Maps(archive.read(folder)[FUTURE]) for folder in (archive.folder, tmp_path / "worked"))
    greenland = type(original.space)(np.array([67.5, 82.5]), np.array([300.0, 315, 330]))
    summers = [maps.space.onto(greenland) @ next(maps.summers([2100]))[1] for maps in (original, worked)]
    np.testing.assert_allclose(*summers, atol=1e-3)


@needs_cdo
@pytest.mark.parametrize(
    ("operators", "cause"),
    [
        ("yearmean", "has annual means, none of them of June to August"),
        ("runmean,3", "running mean"),
        ("ymonmean", "climatology"),
        ("seassum", "cell_methods are 'time: sum'|implausible magnitude"),
        ("sellonlatbox,0,90,-90,0", "does not span Greenland"),
    ],
)
def test_cdo_that_loses_the_summers_is_refused(archive, tmp_path, operators, cause):
    cdo(operators, *archive.put_issued(PAST), tmp_path / "worked" / name_of(PAST))
    assert pd.Series([archive.read(tmp_path / "worked")[PAST].reason]).str.contains(cause).all()


@needs_cdo
def test_annual_means_beside_monthly_ones_are_named_and_not_used(archive):
    annual = archive.folder / "annual" / name_of(FUTURE, span="2015-2100")
    cdo("yearmean", archive.put_issued()[1], annual)
    assert archive.check()[FUTURE].notes == (
        f"{annual}: has annual means, none of them of June to August, and is not used",
    )


@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"time": {"units": "hours since 1900-01-01"}},
        {"tas": {"dtype": "i2", "scale_factor": 0.001, "add_offset": 280, "_FillValue": -32767}},
    ],
)
def test_a_round_trip_through_xarray(archive, encoding):
    for path in archive.put_issued():
        xr.load_dataset(path).to_netcdf(path, encoding=encoding)
    archive.check(tolerance=1e-3)
