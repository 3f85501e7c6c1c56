import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.seaice.cube import open_cube
from ice.seaice.models import load_forecaster
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.synthetic.seaice import days_of, generate_record

SPLIT = {"train": [1991, 2004], "validation": [2005, 2007], "test": [2008, 2011]}


@pytest.fixture(scope="module")
def record():
    return generate_record((1991, 2011), coarsen=16)


@pytest.fixture(scope="module")
def unet(tmp_path_factory, record):
    folder = tmp_path_factory.mktemp("unet")
    record.to_netcdf(folder / "siconc.nc")
    codes = np.where(np.arange(304) < 152, 3, 7)[None].repeat(448, 0).astype(np.uint8)
    (folder / "region_n.msk").write_bytes(bytes(300) + codes.tobytes())
    data = {"concentration": folder / "siconc.nc", "regions": folder / "region_n.msk"}
    training = {"epochs": 2, "learning_rate": 3e-3}
    settings = SeaIceSettings(
        output=folder / "out", data=data, split=SPLIT, leads=2, training=training, forecast={"refit": False}
    )
    seaice.run(settings)
    return settings


def table(settings, name, *keys):
    return pd.read_csv(settings.output / f"{name}.csv").set_index(["forecaster", "lead", *keys, "metric"]).sort_index()


def test_the_unet_finds_the_planted_signal_and_knows_its_errors(unet):
    scores = table(unet, "scores").value
    for lead in (1, 2):
        assert scores["unet", lead, "rmse"] < 0.7 * scores["damped_persistence", lead, "rmse"]
        assert scores["unet", lead, "brier"] < 0.7 * scores["recent_mean", lead, "brier"]
        assert table(unet, "skill").high["unet", lead, "rmse"] < 0
    assert 0.75 < scores["unet", :, "coverage"].mean() < 1
    log = (unet.output / "ice.log").read_text()
    assert 0 < log.index("seed0 on 1991-2004") < log.index("seed0 on 1991-2007")


def test_the_unet_states_the_extent_forecasters_extent_and_its_map_has_it(unet):
    model, record = load_forecaster(unet.output / "models/unet"), Record(open_cube(unet.output / "cube.zarr"))
    start = months.number(2009, 6)
    own = model.maps.forecast(record, start)
    assert not model.keeps_own.any()  # it has no predictors
    model.keeps_own[:] = False, True
    ours, stated = model.forecast(record, start), model.extent.forecast(record, start)
    for name in ("extent", "extent_low"):
        assert ours[name].values.tolist() == [stated[name][0], own[name][1]]
    assert abs(ours.map_extent[0] - ours.extent[0]) < float(record.cube.cell_area.max()) / 2e6
    xr.testing.assert_equal(ours.siconc[1], own.siconc[1])


def test_the_extent_forecaster_is_validated_as_it_is_issued(unet):
    """Its error from a December is that of a fit that ends there, not that of one from before the validation years."""
    record, cutoff = Record(open_cube(unet.output / "cube.zarr")), months.number(2006, 12)
    stored = load_forecaster(unet.output / "models/unet").extent
    fresh = type(stored).fit(stored.recipe.model_copy(update={"cutoff": "2006-12"}), record.until(cutoff))
    error = fresh.forecast(record, cutoff).extent[0] - record.read("extent", cutoff + 1)
    assert stored.fitted.validation_error.sel(validation_start="2006-12-01")[0] == pytest.approx(float(error))


def test_scores_by_region_and_month_equal_those_worked_out_from_the_files(unet, record):
    hindcast = xr.load_dataset(unet.output / "hindcasts/unet.nc").sel(lead=2, time=slice("2008-02", None))
    observed = record.siconc.sel(time=hindcast.time).where(record.x > 0)
    ice, forecast_ice = observed >= 15, (hindcast.siconc >= 15) & observed.notnull()
    area = NORTH.grid(record.x.values, record.y.values).cell_area / 1e6
    expected = {
        "rmse": ((hindcast.siconc - observed) ** 2).mean() ** 0.5,
        "iiee_over": (area * (forecast_ice & ~ice)).sum() / 47,
        "iiee_under": (area * (ice & ~forecast_ice)).sum() / 47,
        "binary_accuracy": (ice == forecast_ice).where(observed.notnull()).mean(),
        "brier": ((hindcast.probability - ice) ** 2).where(observed.notnull()).mean(),
    }
    found = table(unet, "scores_by_region", "region").value["unet", 2, "Barents and Kara Seas"]
    assert found[list(expected)].tolist() == pytest.approx([float(value) for value in expected.values()], rel=1e-4)
    may = (hindcast.siconc - record.siconc).sel(time=hindcast.time.dt.month == 5)
    assert table(unet, "scores_by_month", "month").value["unet", 2, 5, "mae"] == pytest.approx(
        float(abs(may).mean()), rel=1e-4
    )
    assert ((hindcast.probability >= 0.5) == (hindcast.siconc >= 15)).all()


def test_another_groups_file_is_scored_with_the_same_masks(unet, tmp_path):
    settings = unet.model_copy(update={"output": shutil.copytree(unet.output, tmp_path / "out")})
    theirs = xr.load_dataset(unet.output / "hindcasts/unet.nc")[["siconc"]].sel(lead=[1]).sortby("y").drop_encoding()
    theirs = theirs.assign(siconc=(theirs.siconc / 100).assign_attrs(units="1")).assign_coords(
        time=theirs.time.values + np.timedelta64(14, "D")
    )
    settings = SeaIceSettings(**settings.model_dump() | {"evaluate": {"others": tmp_path / "theirs.nc"}})
    theirs.to_netcdf(tmp_path / "theirs.nc")
    seaice.evaluate(settings)
    scores, metrics = table(settings, "scores").value, ["rmse", "mae", "months"]
    assert scores["theirs", 1][metrics].tolist() == pytest.approx(scores["unet", 1][metrics].tolist(), rel=1e-4)

    assert "The figures leave out" not in (settings.output / "report.html").read_text()
    theirs.isel(time=slice(12)).to_netcdf(tmp_path / "theirs.nc")
    seaice.evaluate(settings)
    assert "The figures leave out theirs" in (settings.output / "report.html").read_text()

    theirs.where(theirs.siconc > 0.1).to_netcdf(tmp_path / "theirs.nc")
    with pytest.raises(InputError, match="of the observed water"):
        seaice.evaluate(settings)


def test_a_copied_model_needs_eleven_years_and_names_what_is_missing(unet, record, tmp_path, ice):
    shutil.copytree(unet.output / "models/unet", tmp_path / "out/models/unet")
    (tmp_path / "s.yaml").write_text("output: out\ndata: {concentration: siconc.nc}\nforecasters: unet")

    def forecast(maps, *overrides):
        maps.to_netcdf(tmp_path / "siconc.nc")
        assert ice("seaice", "prepare", tmp_path / "s.yaml")[0] == 0
        return ice("seaice", "forecast", tmp_path / "s.yaml", *overrides)

    recent = record.sel(time=slice("1999-08", "2010-07"))
    assert recent.sizes["time"] == 132
    status, printed, _ = forecast(recent)
    result = xr.load_dataset(tmp_path / "out/forecasts/unet-2010-08.nc")
    hindcast = xr.load_dataset(unet.output / "hindcasts/unet.nc").sel(time="2010-09-01", lead=2)
    np.testing.assert_array_equal(result.siconc[1].where(~record.pole_hole[0].values), hindcast.siconc)
    assert (result.siconc.notnull() == record.ocean).all()
    assert status == 0
    assert (
        f"September 2010 mean extent: {hindcast.extent:.2f} million km² (90% interval {hindcast.extent_low:.2f} to"
        in printed
    )
    assert result.forecast_reference_time == np.datetime64("2010-08-01")
    assert (tmp_path / "out/forecasts/unet-2010-08.png").read_bytes().startswith(b"\x89PNG")

    assert forecast(record, "forecast.start=2010-07")[0] == 0
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "out/forecasts/unet-2010-08.nc"), result)
    assert "no map for 1999-08, which unet needs" in forecast(recent.isel(time=slice(1, None)))[2]
    assert (
        "no map for 2010-05, which unet needs"
        in forecast(recent.drop_sel(time="2010-05-01"), "forecast.allow_gaps=true")[2]
    )
    assert "ends in 2010-07, so it lacks 2010-08, 2010-09" in forecast(recent, "forecast.start=2010-09")[2]


def test_the_history_is_from_before_the_refit_and_the_damping_from_after(unet):
    fitted, damped = (load_forecaster(unet.output / "models" / name).fitted for name in ("unet", "damped_persistence"))
    np.testing.assert_allclose(fitted.damping, damped.siconc_filled_damping)
    assert fitted.sizes["epoch"] == 2
    assert not np.allclose(*fitted.loss.T)  # the refit's history would hold the training loss twice


def test_a_signal_planted_in_one_predictor_is_found(tmp_path, record):
    """The weather decides next month's extent, and past ice says nothing of it."""
    weather = pd.Series(np.random.default_rng(0).normal(size=252), record.time.values)
    radius = 2 + 0.3 * xr.DataArray(weather.shift(fill_value=0).values, {"time": record.time})
    siconc = (100 / (1 + np.exp((np.hypot(record.y, record.x) / 1e6 - radius) / 0.2))).transpose("time", "y", "x")
    record.assign(siconc=siconc.assign_attrs(units="%")).to_netcdf(tmp_path / "siconc.nc")
    means = pd.DataFrame({"t2m": 260 + weather, "wind_10m": 5 + np.random.default_rng(1).normal(0, 0.3, 252)})
    means.rename_axis("date").to_csv(tmp_path / "means.csv")
    data = {"concentration": tmp_path / "siconc.nc", "era5": tmp_path / "means.csv"}
    options = {
        "forecasters": "unet,cnn,var,sarima",
        "training": {"epochs": 3, "members": 1},
        "forecast": {"refit": False},
    }
    settings = SeaIceSettings(output=tmp_path / "out", data=data, split=SPLIT, **options)
    seaice.run(settings)
    scores = table(settings, "scores").value
    assert max(scores[name, 1, "rmse"] for name in ("unet", "cnn")) < 0.5 * scores["damped_persistence", 1, "rmse"]
    assert scores["var", 1, "extent_rmse"] < 0.5 * scores["sarima", 1, "extent_rmse"]
    related = pd.read_csv(tmp_path / "out/correlations.csv").set_index(["predictor", "lag"]).anomaly
    assert related.pop(("tas", 1)) > 0.9 > 0.3 > related.abs().max()

    means[:-1].rename_axis("date").to_csv(tmp_path / "means.csv")
    seaice.prepare(settings)
    with pytest.raises(InputError, match="no complete predictors for 2011-12"):
        seaice.forecast(settings)


def test_dates_are_scored_while_the_test_years_have_daily_maps(tmp_path, record):
    record.sel(time=slice("2000", None)).to_netcdf(tmp_path / "months.nc")
    days_of(record, "2011-03-01", "2011-07-31").to_netcdf(tmp_path / "days.nc")
    split = {"train": [2000, 2008], "validation": [2009, 2010], "test": [2011, 2011]}

    def evaluate(*files):
        data = {"concentration": [tmp_path / file for file in files]}
        settings = SeaIceSettings(output=tmp_path / "out", data=data, split=split, leads=2, forecasters="recent_mean")
        for stage in (seaice.prepare, seaice.train, seaice.evaluate):
            stage(settings)
        return tmp_path / "out/date_scores.csv"

    scores = pd.read_csv(evaluate("months.nc", "days.nc"))
    assert set(scores.forecaster) == {"recent_mean", "damped_persistence", "ten-year mean"}
    assert set(scores.start_month) == {"05", "06", "07", "all"}  # the days end before the later starts' first month
    assert set(scores.data) == {"generated"}
    assert (scores.groupby(["event", "region", "start_month"]).cells.nunique() == 1).all()
    assert not evaluate("months.nc").exists()
