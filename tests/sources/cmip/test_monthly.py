from collections import defaultdict

import netCDF4
import numpy as np
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.sources.cmip.archive import entries_from_header, entry_from_name
from ice.sources.cmip.identity import check_identity
from ice.sources.cmip.monthly import WHOLE_YEAR, MonthlyFiles
from ice.sources.cmip.names import cesm_run
from ice.synthetic.cmip import write_monthly

LAT, LON = np.array([-60.0, 0, 60]), np.array([0.0, 90, 180, 270])


def write(path, first_year=2000, steps=24, calendar="noleap", start=0):
    """Each value is its month's count from January 2000."""
    values = np.broadcast_to(start + np.arange(steps, dtype=float)[:, None, None], (steps, 3, 4))
    write_monthly(path, "tas", values, "K", first_year, LAT, LON, calendar)
    return path


def summers(*paths):
    files = MonthlyFiles(paths, "tas", "K")
    return {year: values[0, 0] for year, values in zip(files.years(), files.means(files.years()), strict=True)}


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "julian", "proleptic_gregorian", "standard"])
def test_months_are_weighted_by_their_length_in_any_calendar_and_century(tmp_path, calendar):
    first = 6 if calendar == "360_day" else (5 * 30 + 6 * 31 + 7 * 31) / 92
    assert summers(write(tmp_path / "a.nc", 2299, calendar=calendar)) == pytest.approx({2299: first, 2300: first + 12})


def test_overlapping_files_with_other_origins_give_each_month_once(tmp_path):
    whole = summers(write(tmp_path / "whole.nc", steps=48))
    early, late = write(tmp_path / "a.nc", steps=19), write(tmp_path / "b.nc", 2001, steps=36, start=12)
    assert summers(early, late) == pytest.approx(whole)


def test_a_summer_with_a_month_missing_has_no_value(tmp_path):
    with xr.open_dataset(write(tmp_path / "a.nc"), decode_times=False) as data:
        data.drop_isel(time=6).to_netcdf(tmp_path / "b.nc")
    assert list(summers(tmp_path / "b.nc")) == [2001]


@pytest.mark.parametrize("keep_bounds", [True, False])
def test_cesm_stamps_months_at_their_end(tmp_path, keep_bounds):
    path = write(tmp_path / "a.nc")
    expected = summers(path)
    with netCDF4.Dataset(path, "a") as file:
        file["time"][:] = file["time_bnds"][:, 1]
        file.case = "b.e21.BSSP585cmip6.f09_g17.CMIP6-SSP5-8.5.002"
        if not keep_bounds:
            file["time"].delncattr("bounds")
    assert summers(path) == expected
    assert entries_from_header(path)[0].run == Run("CESM2", "ssp585", "2")


def test_cesm_cases():
    assert cesm_run("b.e21.BWHIST.f09_g17.CMIP6-historical-WACCM.003") == ("CESM2-WACCM", "historical", "3")
    assert cesm_run("my_case") == ("CESM", "my_case", "1")


def test_a_level_is_chosen_by_value_and_never_guessed(tmp_path):
    write_monthly(tmp_path / "a.nc", "zg", np.full((12, 3, 4), 5500.0), "m", 2000, LAT, LON, "noleap")
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as file:
        file["plev"][:], file["plev"].units = [850, 500.00000001], "hPa"
    assert next(MonthlyFiles([tmp_path / "a.nc"], "zg", "m", 50_000).means([2000]))[0, 0] == 5500
    with pytest.raises(InputError, match="no level at 70000"):
        MonthlyFiles([tmp_path / "a.nc"], "zg", "m", 70_000)


def test_a_truncated_classic_file_is_refused_though_it_reads_as_zeros(tmp_path):
    with xr.open_dataset(write(tmp_path / "a.nc", steps=240), decode_times=False) as data:
        data.to_netcdf(tmp_path / "b.nc", format="NETCDF3_CLASSIC", unlimited_dims=["time"])
    (tmp_path / "b.nc").write_bytes((tmp_path / "b.nc").read_bytes()[:9000])
    with pytest.raises(InputError, match="is truncated"):
        summers(tmp_path / "b.nc")


@pytest.mark.filterwarnings("ignore:variable .* has multiple fill values")
def test_summer_means_of_a_real_archive_equal_xarrays(real_data):
    models = defaultdict(list)
    for path in sorted((real_data / "melt/CMIP6").rglob("*.nc")):
        models[entry_from_name(path).run.model].append(path)
    assert len(models) == 42
    for model, paths in models.items():
        coder = xr.coders.CFDatetimeCoder(use_cftime=True)
        parts = [xr.load_dataset(path, decode_times=coder).ta.sel(plev=92500, method="nearest") for path in paths]
        ta = xr.concat(parts, "time", join="override", coords="minimal", compat="override").astype(float)
        ta = ta.sel(time=ta.time.dt.month.isin([6, 7, 8])).sortby(["lat", "lon"])
        days = ta.time.dt.days_in_month
        expected = (ta * days).groupby("time.year").sum(skipna=False) / days.groupby("time.year").sum()

        files = MonthlyFiles(paths, "ta", "K", 92500)
        for file in files.files:
            check_identity(entry_from_name(file.path).run, file.stated, file.years, file.path)
        assert files.years() == expected.year.values.tolist(), model
        np.testing.assert_allclose(list(files.means(files.years())), expected, rtol=1e-12, err_msg=model)


def test_a_real_month_in_two_files(real_data):
    files = MonthlyFiles(sorted((real_data / "melt/cmip_files/hadgem2").glob("*.nc")), "tas", "K")
    assert files.years() == list(range(2006, 2300))
    assert files.years(WHOLE_YEAR) == files.years()
    december = files.steps([2099], WHOLE_YEAR)[0][-1][0]
    assert december.path.name.endswith("208012-209912.nc")
