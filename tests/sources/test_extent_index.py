import pandas as pd
import pytest

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import SOUTH
from ice.sources.extent_index import read_daily_extent, read_extent_index, read_index


def test_the_index_drops_missing_months_and_refuses_two_versions(tmp_path):
    text = (
        "year, mo,source_dataset, region, extent,   area\n1986, 12, X, N, 13.22, 1\n1987, 12, -9999, N, -9999, -9999\n"
    )
    for name, content in {
        "a": text,
        "b": text.replace("13.22", "13.4"),
        "c": text.replace(" N,", " S,"),
    }.items():
        (tmp_path / name).write_text(content)
    assert read_extent_index([tmp_path / "a"]).to_dict() == {months.number(1986, 12): 13.22}
    with pytest.raises(InputError, match="Keep one version"):
        read_extent_index([tmp_path / "a", tmp_path / "b"])
    with pytest.raises(InputError, match=r"c: is of the Antarctic, but .*a is of the Arctic"):
        read_extent_index([tmp_path / "a", tmp_path / "c"])


def write_days(path, first, last, lost=None):
    """The extent is 4 plus a fiftieth of the day of the month, except on the days that `lost` gives a code for."""
    rows = [
        f"{day:%Y, %m, %d}, {(lost or {}).get(day.day, 4 + day.day / 50)}, 0.000,\"['a.bin', 'b.bin']\""
        for day in pd.date_range(first, last)
    ]
    header = ["Year, Month, Day, Extent, Missing, Source Data", "YYYY, MM, DD, 10^6 sq km, 10^6 sq km, sources"]
    path.write_text("\n".join(header + rows))
    return [path]


@pytest.mark.parametrize("code", [0, -9999, 9999, -999.99, 99.99, 1e20, ""])
def test_a_lost_day_is_no_extent(tmp_path, code):
    files = write_days(tmp_path / "a.csv", "2015-09-01", "2015-09-30", {10: code, 21: code})
    assert len(read_daily_extent(files)) == 28
    assert read_extent_index(files).to_dict() == {months.number(2015, 9): pytest.approx(4.31)}


@pytest.mark.parametrize(
    ("last", "lost", "whole"),
    [
        ("06-20", (), [5]),
        ("06-29", (), [5]),
        ("06-30", (), [5, 6]),
        ("07-02", (30, 31), [5, 6]),
        ("07-02", range(21, 32), []),
    ],
)
def test_a_month_needs_its_last_days(tmp_path, last, lost, whole):
    files = write_days(tmp_path / "a.csv", "2017-05-01", f"2017-{last}", dict.fromkeys(lost, 0))
    assert [months.calendar(month) for month in read_extent_index(files).index] == whole


def test_the_real_days_give_the_real_months(real_data, tmp_path):
    folder = real_data / "seaice/daily_index"
    issued = read_extent_index(sorted((real_data / "seaice/index").iterdir()))
    from_days = read_extent_index([folder / "N_seaice_extent_daily_v4.0.csv"])
    assert from_days.index.tolist() == issued.loc[: months.number(2020, 12)].index.tolist()
    assert (from_days - issued).drop(months.number(1987, 8)).abs().max() < 0.0051  # then the sensor changed
    (tmp_path / "renamed.csv").symlink_to(folder / "S_seaice_extent_daily_v3.0.csv")
    assert read_index([tmp_path / "renamed.csv"]).hemispheres == {tmp_path / "renamed.csv": SOUTH}
