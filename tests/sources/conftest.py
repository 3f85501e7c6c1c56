import http.server
import threading

import netCDF4
import numpy as np
import pytest

from ice.core.grids.polar import NORTH
from ice.sources.download import http as downloads


@pytest.fixture
def write_cdr():
    """Writes a file as the documentation of G02202 version 6 and G10016 describes them."""

    def write(path, date, percent=80, hemisphere=NORTH):
        monthly = len(date) == 7
        codes, surface = np.zeros((1, *hemisphere.shape), np.uint8), np.full((1, *hemisphere.shape), 50, np.uint8)
        codes[0, 200:260, 120:190] = percent
        for place, (rows, kind) in enumerate([(np.s_[:100], 250), (100, 200), (101, 75)]):
            codes[0, rows], surface[0, rows] = (255, 255, 90)[place], kind
        if hemisphere == NORTH:
            surface[0, 233:235, 153:155] = 100
        path.parent.mkdir(parents=True, exist_ok=True)
        with netCDF4.Dataset(path, "w") as file:
            for name, values in {"time": [0], "y": hemisphere.y, "x": hemisphere.x}.items():
                file.createDimension(name, len(values))
                file.createVariable(name, "f8", (name,))[:] = values
            file["time"].units = f"days since {date}{'-01' * monthly}"
            ice = file.createVariable(
                "cdr_seaice_conc" + "_monthly" * monthly, "u1", ("time", "y", "x"), fill_value=255, zlib=True
            )
            ice[:], ice.scale_factor = codes, 0.01
            file.createGroup("cdr_supplementary").createVariable(
                "surface_type_mask", "u1", ("time", "y", "x"), zlib=True
            )[:] = surface
        return path

    return write


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `root` on loopback, with ranges. `faults` are (status, body, promised length) to answer with first."""
    monkeypatch.setattr(downloads, "PAUSES", (0, 0, 0))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=site.root)

        def log_message(self, *_):
            pass

        def answer(self, status, body, length=None):
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.respond(self.rfile.read(int(self.headers["Content-Length"])))

        def respond(self, asked):
            reply = site.respond(self.path, asked)
            self.answer(*reply if isinstance(reply, tuple) else (200, reply))

        def do_GET(self):
            site.asked.append((self.path, self.headers["Range"]))
            path = site.root / self.path[1:].partition("?")[0]
            if "?" in self.path or self.path.startswith("/api/"):
                self.respond(b"")
            elif not path.is_file():
                super().do_GET()
            elif site.faults:
                self.answer(*site.faults.pop(0))
            else:
                start = int((self.headers["Range"] or "bytes=0-")[6:-1])
                self.answer(206 if start else 200, path.read_bytes()[start:])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.root, site.url, site.asked, site.faults = tmp_path / "site", f"http://127.0.0.1:{site.server_port}", [], []
        site.root.mkdir()
        threading.Thread(target=site.serve_forever, kwargs={"poll_interval": 0.02}).start()
        yield site
        site.shutdown()
