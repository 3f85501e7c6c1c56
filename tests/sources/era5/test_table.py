import numpy as np
import pandas as pd
import pytest

from ice.core.errors import InputError
from ice.sources.era5.table import read_area_means

MONTHS = 1979 * 12 + np.array([10, 11, 12])


def read(folder, columns, form="%Y-%m", frequency="MS"):
    dates = pd.date_range("1979-11", periods=3, freq=frequency).strftime(form)
    pd.DataFrame({"Date": dates, **columns}).to_csv(folder / "a.csv", index=False)
    return read_area_means(folder / "a.csv")


@pytest.mark.parametrize(
    "form", ["%Y-%m", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%b-%y", "%B %Y", "%Y%m", "%Y-%m-%dT00:00:00"]
)
def test_any_spelling_of_dates(tmp_path, form):
    found = read(tmp_path, {"snowfall": [0.864, -9999, 1.728]}, form)
    pd.testing.assert_frame_equal(found, pd.DataFrame({"prsn": [1e-5, np.nan, 2e-5]}, MONTHS))


@pytest.mark.parametrize(
    ("header", "values", "name", "expected"),
    [
        ("t2m", [-13.15, -99.9, 1.85], "tas", [260, np.nan, 275]),
        ("T2m (°C)", [-13.15, 9999, 1.85], "tas", [260, np.nan, 275]),
        ("t2m_degF", [8.33, -32768, 35.33], "tas", [260, np.nan, 275]),
        ("surface_pressure", [99_999, 100_010, 99_980], "ps", [99_999, 100_010, 99_980]),
        ("ps", [999, 1000.1, 998.8], "ps", [99_900, 100_010, 99_880]),
        ("Snowfall [mm/month]", [25.92, 26.784, 53.568], "prsn", [1e-5, 1e-5, 2e-5]),
        ("LW down, MJ m-2 day-1", [17.28, 17.28, 21.6], "rlds", [200, 200, 250]),
    ],
)
def test_units_are_read_or_evident(tmp_path, header, values, name, expected):
    pd.testing.assert_frame_equal(read(tmp_path, {header: values}), pd.DataFrame({name: expected}, MONTHS, dtype=float))


def test_units_in_a_row_of_their_own(tmp_path):
    (tmp_path / "a.csv").write_text("time,wind_10m\nYYYY-MM,km/h\n1979-11,18\n1979-12,36\n")
    assert read_area_means(tmp_path / "a.csv").sfcWind.tolist() == pytest.approx([5, 10])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lw_down": [8.3, 8.4, 8.5]}, "line 2: lw_down '8.3' has an implausible magnitude"),
        ({"snowfall": [24, 25, 26]}, "implausible magnitude"),
        ({"t2m": [260, 0, 262]}, "line 3: t2m '0' has an implausible"),
        ({"t2m (K)": [-13, -12, -11]}, "implausible magnitude"),
        ({"t2m (furlongs)": [260, 261, 262]}, "has the units 'furlongs'"),
        ({"t2m": [260, 261, 262], "tas": [260, 261, 263]}, "two columns that differ"),
        ({"t2m_anomaly": [1, 2, 3]}, "no predictor column"),
    ],
)
def test_doubtful_columns_are_refused(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, columns)


def test_annual_rows_are_no_months(tmp_path):
    with pytest.raises(InputError, match="seasons or years apart"):
        read(tmp_path, {"t2m": [260, 261, 262]}, frequency="YS")


def test_columns_that_are_not_used_are_named(tmp_path, caplog):
    found = read(tmp_path, {"t2m": [260, 261, 262], "AO index": [1, 2, 3], "sst": [-9999] * 3})
    assert list(found) == ["tas"]
    assert "not used: AO index, sst" in caplog.text


def test_the_real_table_keeps_every_value_in_celsius(real_data, tmp_path):
    path = real_data / "seaice/era5_arctic_means.csv"
    table = pd.read_csv(path)
    table.assign(t2m=table.t2m - 273.15, sst=table.sst - 273.15).to_csv(tmp_path / "a.csv", index=False)
    expected = read_area_means(path)
    assert expected.count().tolist() == [512] * 9
    pd.testing.assert_frame_equal(read_area_means(tmp_path / "a.csv"), expected)
