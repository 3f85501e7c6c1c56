import base64
import re

import pandas as pd
import pytest
import xarray as xr
from compliance_checker.runner import CheckSuite, ComplianceChecker

from ice.core.runs import Run
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages import melt, seaice
from ice.synthetic.cmip import Model

NAME = "=SUM(1)<script>$x$"


def cf_faults(path, tmp_path):
    """Those of high and medium priority."""
    CheckSuite.load_all_available_checkers()
    ComplianceChecker.run_checker(str(path), ["cf:1.8"], 0, "normal", output_filename=str(tmp_path / "cf.txt"))
    return [line for line in (tmp_path / "cf.txt").read_text().splitlines() if line.startswith("*")]


def assert_whole(output):
    """The page needs nothing else, and each figure and table on it is a file too."""
    page = (output / "report.html").read_text()
    assert not re.search(r'<script|<link|src="(?!data:)', page)
    files = [output / name for name in re.findall(r"<code>(.*?)</code>", page)]
    assert len(files) == page.count("<figure>") > 4
    assert all(pd.read_csv(path).data.eq("generated").all() for path in files if path.suffix == ".csv")
    for path in (path for path in files if path.suffix == ".pdf"):
        assert b"/Type3" not in path.read_bytes()
        assert base64.b64encode(path.with_suffix(".png").read_bytes()).decode() in page
    for path in output.rglob("*.csv"):
        assert not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE), path
    return page


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_sea_ice_results(seaice_file, tmp_path):
    settings = SeaIceSettings.load(seaice_file(leads=2))
    _, (forecast,) = seaice.run(settings)
    (other := tmp_path / f"{NAME}.nc").write_bytes((settings.output / "hindcasts/persistence.nc").read_bytes())
    seaice.evaluate(SeaIceSettings.load(settings.source, [f"evaluate.others={other}"]))
    assert "=SUM(1)&lt;script&gt;$x$" in assert_whole(settings.output)
    assert cf_faults(forecast, tmp_path) == []
    assert "There is no chance of ice from multitask_cnn," in (settings.output / "report.html").read_text()
    counts = pd.read_csv(settings.output / "reliability.csv").groupby(["forecaster", "lead"]).cells.sum()
    scored = xr.load_dataset(settings.output / "hindcasts/persistence.nc").probability
    assert counts["persistence"].tolist() == scored.count(["time", "y", "x"]).values.tolist()
    # CF would rather have `lead` before `time`, and allows either.
    faults = cf_faults(settings.output / "hindcasts/multitask_cnn.nc", tmp_path)
    assert [fault for fault in faults if "recommended order" not in fault] == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_melt_results(melt_file, tmp_path):
    for experiment in ("historical", "ssp585"):
        Model(NAME).write(tmp_path / "archive", Run(NAME, experiment, "r1i1p1f1"), "tas")
    melt.run(MeltSettings.load(melt_file))
    assert "=SUM(1)&lt;script&gt;$x$" in assert_whole(tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/inventory.csv").model[0] == f"'{NAME}"
    for name in ("projections.nc", "feature_maps/tas.nc"):
        assert cf_faults(tmp_path / "out" / name, tmp_path) == []
