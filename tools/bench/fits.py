"""Time eight small fits on one worker and on two, each with one thread, and check that their weights are the same.

    tools/loopback python -m tools.bench.fits [EPOCHS]

Each worker first does one more fit, which pays for imports and kernels and is not timed. The clock runs from the
start of the next fit until the last is stored. The record is generated.
"""

import logging
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
import yaml

from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.synthetic.seaice import generate_record

FITS, NETWORK = 8, "multitask_convlstm"


class Starts(logging.Handler):
    """Notes the time at which each fit starts."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith(f"Training {NETWORK}"):
            self.times.append(record.created)


def train(folder: Path, workers: int, epochs: int) -> tuple[float, list[bytes]]:
    """Return the seconds that eight fits took, and the weights of the first eight seeds."""
    values = {
        "output": f"on-{workers}",
        "workers": workers,
        "data": {"concentration": "siconc.nc"},
        "split": {"train": [2001, 2005], "validation": [2006, 2006], "test": [2007, 2008]},
        "forecasters": [NETWORK],
        "training": {"members": FITS + workers, "epochs": epochs, "patience": epochs},
        "forecast": {"refit": False},
    }
    (folder / "settings.yaml").write_text(yaml.safe_dump(values))
    settings, starts, log = SeaIceSettings.load(folder / "settings.yaml"), Starts(), logging.getLogger("ice")
    seaice.prepare(settings)
    log.setLevel(logging.INFO)
    log.addHandler(starts)
    began = time.monotonic()
    seaice.train(settings)
    log.removeHandler(starts)

    weights = sorted(settings.output.glob(f"fits/{NETWORK}/*/seed*/weights.safetensors"))
    seconds = max(path.stat().st_mtime for path in weights) - sorted(starts.times)[workers]
    print(f"workers={workers}: {FITS} fits in {seconds:.1f} s, of {time.monotonic() - began:.1f} s for the stage")
    return seconds, [path.read_bytes() for path in weights[:FITS]]


def main(epochs: int = 12) -> bool:
    os.environ["SLURM_CPUS_ON_NODE"] = "2"  # so that two workers have one thread each on a larger machine too
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        generate_record((2001, 2008), coarsen=8).to_netcdf(Path(name, "siconc.nc"))
        one, expected = train(Path(name), 1, epochs)
        two, weights = train(Path(name), 2, epochs)
    is_same = weights == expected and len(set(weights)) == FITS
    print(f"ratio {one / two:.2f}; the weights are {'the same, bit for bit' if is_same else 'NOT THE SAME'}")
    return is_same


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
