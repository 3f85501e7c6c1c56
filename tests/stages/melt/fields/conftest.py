"""Files that people have worked on give the summers of the files as issued, or are refused with the true cause."""

import numpy as np
import pytest
import xarray as xr

from ice.core.runtime.fanout import in_process
from ice.core.store import Store
from ice.melt.archive.datasets import Maps
from ice.melt.settings import Ensemble
from ice.stages.melt.fields import Fields
from ice.synthetic.cmip import Model
from tests.stages.melt.fields.issued import BASELINE, SPANS, name_of, summers_of


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    """The two runs as data sets, with the attributes of CMIP6."""
    folder = tmp_path_factory.mktemp("issued")
    return {
        run: xr.load_dataset(Model("M").write(folder, run, "tas"), decode_times=False).assign_attrs(
            source_id="M", experiment_id=run.experiment, variant_label=run.member, table_id="Amon"
        )
        for run in SPANS
    }


@pytest.fixture
def archive(tmp_path, issued):
    class Archive:
        folder = tmp_path / "archive"

        def put(self, data, name):
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            data.drop_encoding().to_netcdf(path) if path.suffix == ".nc" else data.drop_encoding().to_zarr(path)
            return path

        def put_issued(self, *runs, folder=""):
            return [self.put(issued[run], folder + name_of(run)) for run in runs or SPANS]

        def read(self, location=None, predictor="tas"):
            ensemble = Ensemble(fields=[location or self.folder])
            self.fields = Fields.listed(ensemble.fields, Store(tmp_path / "out"), in_process, {"tas"}, ensemble)
            datasets = self.fields.datasets("survey", predictor, None, BASELINE, ensemble)
            return {dataset.run: dataset for dataset in (*datasets, *self.fields.unknown)}

        def check(self, runs=SPANS, tolerance=1e-4, location=None):
            """These runs, and no others, are used, and have the summers of the two that were issued."""
            found = self.read(location)
            assert {run: dataset.reason for run, dataset in found.items()} == dict.fromkeys(runs, "")
            for run, original in zip(runs, SPANS, strict=True):
                years, maps = zip(*Maps(found[run]).summers(found[run].years), strict=True)
                assert years[0] == int(SPANS[original][:4])
                np.testing.assert_allclose(maps, summers_of(issued[original]), atol=tolerance, rtol=0)
            return found

    return Archive()
