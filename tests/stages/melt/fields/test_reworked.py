"""What users do with cdo and xarray leaves the summers as they were, or is refused with the cause."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.melt.archive.datasets import Maps
from tests.stages.melt.fields.issued import FUTURE, PAST, name_of

needs_cdo = pytest.mark.skipif(not shutil.which("cdo"), reason="cdo is not installed")


def cdo(operators, *paths):
    paths[-1].parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cdo", "-s", "-w", *operators.split(), *paths], check=True)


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
