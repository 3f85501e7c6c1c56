import shutil

import filelock
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.seaice.cube import open_cube
from ice.seaice.models import load_forecaster
from ice.seaice.nn.losses import PaperLoss
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice


def run(path, *overrides):
    settings = SeaIceSettings.load(path, overrides)
    scores, _ = seaice.run(settings)
    return settings.output, scores.set_index(["forecaster", "lead", "metric"]).value


def stamps(folder):
    return {path: path.stat().st_mtime_ns for pattern in ("models/*/*", "hindcasts/*") for path in folder.glob(pattern)}


def test_real_baselines_match_the_reference_figures(tmp_path, real_data):
    data = {"concentration": real_data / "seaice/nsidc0051", "extent_index": real_data / "seaice/index"}
    split = {"train": [1979, 2008], "validation": [2009, 2012], "test": [2013, 2016]}
    scores, forecasts = seaice.run(
        SeaIceSettings(output=tmp_path, data=data, split=split, forecasters=["recent_mean", "trend"])
    )
    table = scores.pivot(index="forecaster", columns="metric", values="value")
    expected = {
        "persistence": [9.07, 12.85, 1.83],
        "climatology": [7.06, 10.00, 1.79],
        "anomaly_persistence": [5.39, 7.64, 1.13],
        "damped_persistence": [4.62, 6.55, 0.95],
    }
    np.testing.assert_allclose(
        table.loc[list(expected), ["rmse_all_cells", "rmse", "iiee_contour"]], list(expected.values()), rtol=0.005
    )
    assert table.iiee["damped_persistence"] == pytest.approx(0.85, abs=0.01)
    assert table.rmse_all_cells["recent_mean"] == pytest.approx(5.62, abs=0.01)
    assert table.rmse_all_cells["trend"] == pytest.approx(5.72, abs=0.01)
    assert table.extent_rmse["anomaly_persistence"] == pytest.approx(0.27, abs=0.005)
    assert [path.name for path in forecasts] == ["recent_mean-2017-01.nc", "trend-2017-01.nc"]


def test_outputs_and_scores_by_lead(seaice_file, generated_record):
    output, scores = run(seaice_file(leads=3))
    truth = generated_record.siconc
    hindcast = xr.load_dataset(output / "hindcasts/persistence.nc")
    assert hindcast.siconc.dims == ("time", "lead", "y", "x")
    assert (hindcast.attrs["ice_format"], hindcast.attrs["generated"]) == (2, 1)
    for lead in (1, 3):
        assert hindcast.siconc.sel(lead=lead)[: lead - 1].isnull().all()  # they would start within the fitted years
        np.testing.assert_array_equal(hindcast.siconc.sel(lead=lead)[lead - 1 :], truth[-25:-lead])
        error = (truth.shift(time=lead) - truth)[lead - 25 :].astype(float)
        assert scores["persistence", lead, "rmse"] == pytest.approx(float((error**2).mean() ** 0.5), rel=1e-5)
        assert scores["persistence", lead, "mae"] == pytest.approx(float(abs(error).mean()), rel=1e-5)

    forecast = xr.load_dataset(output / "forecasts/multitask_cnn-2009-01.nc")
    assert forecast.time.dt.strftime("%Y-%m").values.tolist() == ["2009-01", "2009-02", "2009-03"]
    assert (forecast.siconc.notnull() == generated_record.ocean).all()
    assert 0 <= forecast.siconc.min() < forecast.siconc.max() <= 100
    assert set(pd.read_csv(output / "scores.csv").data) == {"generated"}
    assert "Generated data" in (output / "report.html").read_text()


def test_scaling_comes_from_the_training_years(seaice_file, generated_record):
    output, _ = run(seaice_file())
    fitted = load_forecaster(output / "models/multitask_cnn").fitted
    expected = generated_record.siconc.sel(time=slice("2001", "2005")).groupby("time.month").mean()
    np.testing.assert_allclose(fitted.siconc_filled_climatology.where(expected.notnull()), expected, atol=1e-4)


def test_a_gap_in_the_test_years_is_dropped_for_every_forecaster(seaice_file, generated_record):
    _, scores = run(seaice_file(record=generated_record.drop_sel(time="2007-06-01"), window=3))
    assert set(scores.xs("months", level="metric")) == {24 - 1 - 3}


def test_only_stale_work_is_redone(seaice_file, generated_record):
    test = "split.test=[2007, 2007]"
    output, _ = run(seaice_file(record=generated_record.isel(time=slice(-1))), test)
    before = stamps(output)
    path = seaice_file()  # the record gains a month
    run(path, test)
    assert stamps(output) == before
    assert (output / "forecasts/multitask_cnn-2009-01.nc").exists()

    with pytest.raises(InputError, match="Run `ice seaice train` first"):
        seaice.evaluate(SeaIceSettings.load(path, [test, "training.seed=1"]))
    run(path, test, "training.seed=1")
    redone = {path for path, time in stamps(output).items() if time != before[path]}
    assert redone == {path for path in before if "multitask_cnn" in str(path)}


def test_an_interrupted_run_keeps_old_results_and_resumes_to_the_same_weights(seaice_file, monkeypatch):
    options, weights = (
        {"forecasters": ["multitask_convlstm"], "forecast": {"refit": False}},
        "models/multitask_convlstm/weights.safetensors",
    )
    expected = (run(seaice_file("whole", **options))[0] / weights).read_bytes()
    path = seaice_file(**options)
    output, _ = run(path, "training.epochs=1")
    old, forward, calls = (output / weights).read_bytes(), PaperLoss.forward, []

    def interrupt_in_the_second_epoch(*arguments):
        calls.append(None)
        if len(calls) == 11:
            raise KeyboardInterrupt
        return forward(*arguments)

    monkeypatch.setattr(PaperLoss, "forward", interrupt_in_the_second_epoch)
    with pytest.raises(KeyboardInterrupt):
        run(path, "training.checkpoint_seconds=0")
    assert (output / weights).read_bytes() == old
    run(path)
    assert "resuming in epoch 2, after step 2" in (output / "ice.log").read_text()
    assert (output / weights).read_bytes() == expected


def test_a_saved_model_needs_only_recent_months(seaice_file, generated_record, tmp_path):
    output, _ = run(seaice_file(forecasters=["multitask_convlstm"]))
    model = load_forecaster(shutil.copytree(output / "fits/multitask_convlstm/2008-12", tmp_path / "copy"))
    recent = SeaIceSettings.load(seaice_file("recent", generated_record.isel(time=slice(-12, None))))
    record = Record(open_cube(seaice.prepare(recent)))
    expected = xr.load_dataset(output / "forecasts/multitask_convlstm-2009-01.nc")
    np.testing.assert_array_equal(model.forecast(record, record.last).extent, expected.extent)
    with pytest.raises(InputError, match="no map for 2007-12"):
        model.forecast(record, months.number(2008, 11))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("split.test=[2020, 2021]", "The record covers 2001-01 to 2008-12"),
        ("window=70", "shorter window"),
        ("split=", "'split' is missing"),
        ("data.concentration=absent", "no such file"),
    ],
)
def test_bad_settings_exit_with_status_2(seaice_file, ice, override, message):
    status, _, error = ice("seaice", "run", seaice_file(), override)
    assert status == 2
    assert message in error


def test_two_jobs_cannot_share_an_output(seaice_file):
    settings = SeaIceSettings.load(seaice_file())
    seaice.prepare(settings)
    with filelock.FileLock(settings.output / ".ice/lock"), pytest.raises(InputError, match="in use"):
        seaice.train(settings)
