"""Show that a forecaster uses its inputs: score each forecast against the same month of the other test years.

    python tools/swap_years.py OUTPUT

The paper's networks know nothing of the year, so this is what they would forecast from another year's inputs.
"""

import sys
from pathlib import Path

import pandas as pd
import xarray as xr

from ice.core import months
from ice.seaice.cube import open_cube
from ice.seaice.extent import fit_offset
from ice.seaice.nn.paper import LAYOUTS
from ice.seaice.record import Record
from ice.seaice.verification.scores import pooled
from ice.seaice.verification.verifier import Verifier


def main(output: Path) -> None:
    record = Record(open_cube(output / "cube.zarr"))
    verifier = Verifier(record, fit_offset(record.cube), {})
    for path in (path for path in sorted(output.glob("hindcasts/*.nc")) if path.stem in LAYOUTS):
        hindcast = xr.load_dataset(path).sel(lead=[1])
        targets = months.from_times(hindcast.time).tolist()
        errors = [
            verifier.errors({path.stem: hindcast.roll(time=shift)}, targets) for shift in range(0, len(targets), 12)
        ]
        own, swapped = (pooled(one, ["lead"]).rmse_all_cells[1] for one in (errors[0], pd.concat(errors[1:])))
        print(f"{path.stem:20} rmse_all_cells {own:.2f}, and {swapped:.2f} with inputs from other years")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
