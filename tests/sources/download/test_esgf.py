"""intake-esgf's default index, which is Globus's, and the data nodes are all servers on loopback here."""

import hashlib
import json
import socket

import pytest

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.sources.download.esgf import fetch_cmip6
from ice.sources.download.http import Downloader
from ice.synthetic.cmip import Model


@pytest.fixture
def esgf(server, tmp_path, monkeypatch):
    """An index of three runs. `nodes` are the servers at which it says that each file lies."""
    monkeypatch.setenv("HOME", str(tmp_path))  # intake-esgf keeps its settings and its cache there
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("GLOBUS_SDK_SERVICE_URL_SEARCH", server.url)
    pytest.importorskip("intake_esgf")
    monkeypatch.setattr("globus_sdk.transport.RequestsTransport._retry_sleep", lambda *_: None)
    runs = [Run("A", "historical", f"r{number}i1p1f1") for number in (1, 2, 3)]
    files = {run: Model("A", rows=2).write(server.root, run, "tas") for run in runs}

    class Index:
        nodes = (server.url,)
        checksum = None
        unlisted = ()

        def fetch(self):
            return fetch_cmip6(tmp_path / "archive", ["tas"], ["historical"], lambda _: True)

        def entry(self, run, path):
            name = f"CMIP6.CMIP.G.{'.'.join(run)}.Amon.tas.gn.v20200101|node"
            facets = {
                **dict(zip(("source_id", "experiment_id", "member_id"), run, strict=True)),
                **{"project": "CMIP6", "mip_era": "CMIP6", "activity_drs": "CMIP", "institution_id": "G"},
                **{"table_id": "Amon", "variable_id": "tas", "grid_label": "gn", "data_node": "node"},
                "version": "20200101",
                "checksum_type": "SHA256",
                "checksum": hashlib.sha256(path.read_bytes()).hexdigest() if self.checksum is None else self.checksum,
                "directory_format_template_": "%(root)s/%(source_id)s/%(member_id)s/%(version)s",
            }
            urls = [f"{node}/{path.relative_to(server.root)}|application/netcdf|HTTPServer" for node in self.nodes]
            content = {key: [value] for key, value in facets.items()}
            content |= {"dataset_id": name, "title": path.name, "size": 1, "url": urls}
            return {"subject": name, "entries": [{"content": content}]}

        def respond(self, _, query):
            listed = [run for run in runs if b'"File"' not in query or run.member not in self.unlisted]
            entries = [self.entry(run, files[run]) for run in listed]
            return json.dumps({"total": len(entries), "has_next_page": False, "gmeta": entries}).encode()

    index = Index()
    server.respond = index.respond
    return index


@pytest.fixture
def dead_node():
    """The address of a port of ours that refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def asked(monkeypatch):
    """The addresses that downloads were tried from."""
    urls, get = [], Downloader.get
    monkeypatch.setattr(Downloader, "get", lambda self, url, **options: urls.append(url) or get(self, url, **options))
    return urls


@pytest.mark.parametrize("answer", [(403, b"{}"), (503, b"busy"), (200, b"<html>Down for maintenance</html>")])
@pytest.mark.parametrize("failing", [b'"Dataset"', b'"File"'])
def test_an_index_that_fails_gives_a_message(esgf, server, answer, failing):
    server.respond = lambda path, query: answer if failing in query else esgf.respond(path, query)
    with pytest.raises(InputError, match="ESGF: its index did not answer") as refusal:
        esgf.fetch()
    assert answer[0] == 200 or f"status {answer[0]}" in str(refusal.value)


def test_a_dead_node_before_a_good_one_is_tried_once(esgf, server, dead_node, asked):
    esgf.nodes = dead_node, server.url
    assert esgf.fetch() == 3
    assert [url.startswith(dead_node) for url in asked] == [True, False, False, False]


def test_a_dead_node_alone_is_waited_for_once(esgf, dead_node, asked):
    esgf.nodes = (dead_node,)
    with pytest.raises(InputError, match="3 of 3 files could not be fetched"):
        esgf.fetch()
    assert len(set(asked)) == 1


def test_a_wrong_checksum_costs_two_downloads_and_leaves_no_file(esgf, asked, tmp_path):
    esgf.checksum = "0" * 64
    with pytest.raises(InputError, match="wrong checksum"):
        esgf.fetch()
    assert len(asked) == 3 * 2
    assert not list((tmp_path / "archive").rglob("*.nc"))


def test_a_data_set_with_no_files_is_named_and_a_file_needs_no_checksum(esgf, caplog):
    esgf.checksum, esgf.unlisted = "", ("r2i1p1f1",)
    assert esgf.fetch() == 2
    assert "no file for 1 of its data sets: CMIP6.CMIP.G.A.historical.r2i1p1f1" in caplog.text
