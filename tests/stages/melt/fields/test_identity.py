"""A file's name and attributes say which runs it holds, and must agree."""

import pytest
import xarray as xr

from ice.core.runs import Run
from tests.stages.melt.fields.issued import FUTURE, PAST, SPANS, name_of, warmer


def merged(issued):
    future = issued[FUTURE]
    later = future.assign(time_bnds=future.time_bnds + 40 * 365).assign_coords(time=future.time + 40 * 365)
    return xr.concat([issued[PAST], later], "time", data_vars="minimal")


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
