"""Two sources for one month count once if they agree, and are refused if they do not."""

import numpy as np
import xarray as xr

from tests.stages.melt.fields.issued import FUTURE, PAST, name_of, summers_of, warmer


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
