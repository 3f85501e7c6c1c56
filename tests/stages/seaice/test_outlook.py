import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.stages.seaice.outlook import write_outlook
from ice.synthetic.seaice import generate_record
from tests.series_files import generated_seas, write_series

START = "2019-05-31"


def tables(folder):
    return [pd.read_csv(folder / f"{name}.csv") for name in ("outlook", "backtest", "scores")]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Files that run to the end of 2019, through the command line in a process of its own."""
    folder = tmp_path_factory.mktemp("outlook")
    data = ", ".join(f"{key}: {path.name}" for key, path in write_series(folder).items())
    (folder / "s.yaml").write_text(f"output: out\ndata: {{{data}}}\noutlook: {{start: {START}, years: [2015, 2019]}}")
    command = [sys.executable, "-X", "importtime", "-m", "ice", "seaice", "outlook", folder / "s.yaml"]
    return folder / "out/outlook", subprocess.run(command, capture_output=True, text=True, check=True)


def test_the_outlook_needs_only_series(whole):
    folder, process = whole
    outlook, backtest, scores = tables(folder)
    assert list(outlook) == ["region", "extent", "low", "high", "anomaly"]
    assert outlook.region[:2].tolist() == ["pan-Arctic", "Alaskan"]
    assert ((outlook.low < outlook.extent) & (outlook.extent < outlook.high)).all()
    assert f"forecast at {outlook.extent[0]:.2f} million km²" in (folder / "outlook.html").read_text()
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"torch", "ray"}

    alaskan = generated_seas()[0][["Bering", "Chukchi", "Beaufort"]].sum(axis=1)
    septembers = alaskan[alaskan.index.month == 9].resample("YE").mean().to_numpy()
    line = np.polyval(np.polyfit(range(11), septembers[:-1], 1), 11)
    assert outlook.anomaly[1] == pytest.approx(outlook.extent[1] - line, abs=1e-5)
    own = backtest.query("forecaster == 'extent' and region == 'Alaskan' and start_month == 6")
    np.testing.assert_allclose(own.observed, septembers[-5:], atol=1e-5)
    rmse = scores.set_index(["forecaster", "region", "start_month"]).rmse
    assert rmse["extent", "Alaskan", 6] == pytest.approx(np.sqrt(((own.extent - own.observed) ** 2).mean()), rel=1e-3)
    assert rmse["extent", "Alaskan", 6] < 0.6 * rmse["trend", "Alaskan", 6]


def test_cutting_every_input_at_the_start_changes_no_forecast(whole, tmp_path):
    settings = SeaIceSettings(
        output=tmp_path / "out", data=write_series(tmp_path, START), outlook={"years": "2015-2018"}
    )
    outlook, backtest, _ = tables(write_outlook(settings))
    whole_outlook, whole_backtest, _ = tables(whole[0])
    pd.testing.assert_frame_equal(outlook, whole_outlook)
    pd.testing.assert_frame_equal(backtest, whole_backtest.query("year < 2019").reset_index(drop=True))
    tested = whole_backtest.query("forecaster == 'extent' and start_month == 6 and year == 2019")
    np.testing.assert_array_equal(tested[["extent", "low", "high"]], outlook[["extent", "low", "high"]])


def test_cutting_maps_and_series_at_a_day_changes_no_forecast_and_no_field(tmp_path):
    record, results = generate_record((2008, 2019), coarsen=16), []
    codes = np.repeat(np.array([1, 2, 3, 13], np.uint8), 304 // 4)[None].repeat(448, 0)
    for last, maps in (("2019-12-31", record), ("2019-06-19", record.sel(time=slice("2019-05")))):
        data = write_series(folder := tmp_path / last, last)
        maps.to_netcdf(folder / "siconc.nc")
        codes.tofile(folder / "mask.bin")
        del data["regional_index"]
        settings = SeaIceSettings(
            output=folder / "out",
            data=data | {"concentration": folder / "siconc.nc", "regions": folder / "mask.bin"},
            split={"train": [2008, 2015], "validation": [2016, 2017], "test": [2018, 2018]},
            leads=4,
            forecasters=["extent", "damped_anomaly_daily"],
            forecast={"start": "2019-06-19"},
            outlook={"start": "2019-06-19", "years": 2018},
        )
        files = [write_outlook(settings) / "fields.nc", *seaice.forecast(settings)]
        results.append([xr.load_dataset(path) for path in files])
    for uncut, cut in zip(*results, strict=True):
        xr.testing.assert_identical(uncut, cut)

    fields, forecast, _ = results[0]
    stated = pd.read_csv(folder / "out/outlook/outlook.csv").set_index("region").extent
    september = forecast.sel(time="2019-09-01")
    assert [september.extent, september.extent_in_alaskan] == pytest.approx(stated[["pan-Arctic", "Alaskan"]].tolist())
    assert forecast.last_day_of_data == "2019-06-19"
    assert {"lat", "lon", "cell_area"} <= set(fields.variables)
    assert (fields.probability.notnull() == record.ocean).all()
    cube = xr.open_zarr(folder / "out/cube.zarr", chunks=None).sel(time=slice("2009", None))
    gap = (cube.map_extent - cube.extent)[cube.time.dt.month == 9].mean()
    assert (fields.probability * fields.cell_area).sum() / 1e6 == pytest.approx(float(september.extent + gap), abs=0.01)


def test_extent_is_fitted_scored_and_issued_with_no_maps(whole, tmp_path):
    split = {"train": [2008, 2015], "validation": [2016, 2017], "test": [2018, 2018]}
    job = {"output": tmp_path / "out", "data": write_series(tmp_path), "split": split, "forecast": {"start": "2019-08"}}
    with pytest.raises(InputError, match="which unet needs"):
        seaice.run(SeaIceSettings(**job))
    _, (issued,) = seaice.run(SeaIceSettings(**job, forecasters="extent"))
    tested = tables(whole[0])[1].query("forecaster == 'extent' and start_month == 9").set_index(["region", "year"])
    assert xr.load_dataset(issued).extent.item() == pytest.approx(tested.extent["pan-Arctic", 2019])
    scores = pd.read_csv(tmp_path / "out/extent_scores.csv").set_index(["forecaster", "region", "start_month"])
    kara = tested.loc["Kara", 2018]
    assert scores.rmse["extent", "Kara", 9] == pytest.approx(abs(kara.extent - kara.observed), abs=1e-6)
    assert "the best forecaster of extent is" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("outlook", "message"),
    [
        ({"start": "2020-01-01"}, "the extent ends on 2019-12-31"),
        ({"start": "2010-05"}, "fewer than 3 Septembers"),
        ({"years": "1990-1995"}, "no observed September"),
    ],
)
def test_an_outlook_that_the_data_cannot_give_is_refused(tmp_path, outlook, message):
    data = {"daily_index": write_series(tmp_path)["daily_index"]}
    with pytest.raises(InputError, match=message):
        write_outlook(SeaIceSettings(output=tmp_path / "out", data=data, outlook=outlook))


def test_the_real_septembers_of_2001_to_2020(tmp_path, real_data):
    folder = real_data / "seaice"
    data = {
        "extent_index": folder / "index",
        "daily_index": folder / "daily_index/N_seaice_extent_daily_v4.0.csv",
        "regional_index": folder / "daily_index/N_Sea_Ice_Index_Regional_Daily_Data_G02135_v4.0.xlsx",
        "volume": folder / "piomas/piomas_volume.txt",
    }
    settings = SeaIceSettings(output=tmp_path, data=data, outlook={"start": "2020-05-31", "years": "2001-2020"})
    scores = tables(write_outlook(settings))[2].query("region == 'pan-Arctic'").set_index("forecaster")
    published = pd.read_csv(folder / "bushuk2024/scores.csv").query("region == 'pan-Arctic'").set_index("system").rmse
    np.testing.assert_allclose(scores.rmse["trend"], published["trend-climatology_nsidc"], atol=0.001)
    np.testing.assert_allclose(scores.rmse["damped_anomaly_daily"], published["damped-persistence_nsidc"], atol=0.03)
    np.testing.assert_allclose(scores.rmse["extent"], [0.497, 0.405, 0.320, 0.165], atol=0.001)  # as in docs/skill.md
    assert 0.82 <= scores.coverage["extent"].mean() <= 0.97
