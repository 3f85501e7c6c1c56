"""The Climate Data Store is played by a server on loopback, in the protocol that it has spoken since 2024."""

import json
import zipfile

import numpy as np
import pytest

from ice.core.errors import InputError
from ice.core.grids.polar import SOUTH
from ice.sources.download import cds
from ice.synthetic.era5 import generate_era5

NOVEMBER = 2000 * 12 + 10


@pytest.fixture
def data_store(server, monkeypatch):
    """Answers each request with generated months of its `expver`, or with its `refusal`."""
    pytest.importorskip("cdsapi")
    monkeypatch.setenv("CDSAPI_URL", f"{server.url}/api")
    monkeypatch.setenv("CDSAPI_KEY", "test")
    monkeypatch.setattr(cds, "PAUSE", 0)
    server.requests, server.expver, server.refusal = [], "0001", None
    result = server.root / "result.zip"

    def submit(request):
        server.requests.append((*request["year"], *request["month"]))
        times = np.array([f"{request['year'][0]}-{month}" for month in request["month"]], "datetime64[ns]")
        data = generate_era5(times, 10).assign_coords(expver=("valid_time", [server.expver] * len(times)))
        server.area = request["area"]
        if server.area[0] < 0:
            data["latitude"] = -data.latitude
        with zipfile.ZipFile(result, "w") as archive:
            archive.writestr("data_stream-moda.nc", bytes(data.to_netcdf(engine="netcdf4")))
        return {"links": [{"rel": "monitor", "href": f"{server.url}/api/retrieve/v1/jobs/1"}]}

    def respond(path, body):
        if body and server.refusal:
            return server.refusal[0], json.dumps(server.refusal[1]).encode()
        if path.endswith("/results"):
            reply = {"asset": {"value": {"href": f"{server.url}/result.zip", "file:size": result.stat().st_size}}}
        else:
            reply = submit(json.loads(body)["inputs"]) if body else {"status": "successful"}
        return json.dumps(reply).encode()

    server.respond = respond
    return server


def test_only_missing_and_preliminary_months_are_asked_for(data_store, tmp_path):
    assert cds.fetch_era5(tmp_path / "era5", range(NOVEMBER, NOVEMBER + 3)) == 3
    data_store.expver = "0005"
    assert cds.fetch_era5(tmp_path / "era5", range(NOVEMBER, NOVEMBER + 4)) == 1
    data_store.expver = "0001"
    assert cds.fetch_era5(tmp_path / "era5", range(NOVEMBER, NOVEMBER + 5)) == 2
    assert cds.fetch_era5(tmp_path / "era5", range(NOVEMBER, NOVEMBER + 5)) == 0
    assert data_store.requests == [("2000", "11", "12"), ("2001", "01"), ("2001", "02"), ("2001", "02", "03")]


def test_the_south_is_asked_for_its_own_area(data_store, tmp_path):
    assert [cds.fetch_era5(tmp_path, range(NOVEMBER, NOVEMBER + 1), SOUTH) for _ in range(2)] == [1, 0]
    assert data_store.area == [-28, -180, -90, 180]
    with pytest.raises(InputError, match="does not cover the Arctic"):
        cds.fetch_era5(tmp_path, range(NOVEMBER, NOVEMBER + 1))


@pytest.mark.parametrize(
    ("status", "detail", "message"),
    [
        (
            403,
            f"{'Not all licences have been accepted. ' * 6}Visit /page#manage-licences",
            "/page#manage-licences.*accept",
        ),
        (401, "Authentication failed", r"Authentication failed.*\.cdsapirc"),
        (503, "Maintenance", "Try again later"),
    ],
)
def test_a_refusal_keeps_its_cause(data_store, tmp_path, status, detail, message):
    data_store.refusal = status, {"title": "refused", "detail": detail}
    with pytest.raises(InputError, match=message):
        cds.fetch_era5(tmp_path / "era5", range(NOVEMBER, NOVEMBER + 1))
    assert not list((tmp_path / "era5").iterdir())
