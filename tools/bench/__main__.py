"""Time ice and its peers in turn, check that their answers agree, and write build/bench.csv.

    python -m tools.bench [--device cuda] [--rounds 3] [CASE ...]

Each timing has a new process. The first round tries each of a peer's settings, and the later ones repeat the
fastest. build/bench-limits.csv gives each case's distance from the machine's limit, which `limits.py` measures.
The network cases need only PyTorch and NumPy: without Keras, plain PyTorch is the peer.
`default_run` needs the real data that ICE_TEST_DATA names.
"""

import argparse
import compileall
import csv
import functools
import importlib.util
import itertools
import multiprocessing
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import ice
from tools.bench.measure import Measured, Setup, Side, call

LONG_SECONDS = 30  # a side that takes longer is timed once


@dataclass(frozen=True)
class Case:
    ours: Side
    peers: list[Side]
    tolerance: float  # of the relative distance between the answers
    limit: tuple[str, ...]  # a function of `limits`, and its options


@dataclass(frozen=True)
class Times:
    ice_s: float
    peer_s: float
    limit_s: float

    @property
    def ratio(self) -> float:
        return self.peer_s / self.ice_s

    @property
    def times_limit(self) -> float:
        return self.ice_s / self.limit_s

    def __str__(self) -> str:
        limit = f"{self.times_limit:.1f} times the machine's limit of {self.limit_s:.3g} s"
        return f"ratio {self.ratio:.2f}; ice takes {self.ice_s:.4g} s, which is {limit}"


def cases(device: str) -> dict[str, Case]:
    has_keras = all(map(importlib.util.find_spec, ("keras", "tensorflow")))
    # Eager, and the modes of torch.compile. `reduce-overhead` adds CUDA graphs.
    torch_ways = ["eager", "default"] + ["reduce-overhead"] * (device != "cpu")

    def network(work: str, *size: str, keras: bool = has_keras) -> Case:
        peers: list[Side] = []
        if keras:  # on a CPU, XLA takes three times as long over these convolutions
            ways = itertools.product(["mixed_bfloat16", "float32"], ["graph"] + ["xla"] * (device != "cpu"))
            peers += [("keras_peers", work, *size, *way) for way in ways]
        if device != "cpu" or not keras:
            peers += [("torch_peers", work, *size, way) for way in torch_ways]
        return Case(("networks", work, *size), peers, 0.05, ("paper_training", *size) if size else ("hindcast",))

    def melt_run(files: str) -> Case:
        ours, peer = (("melt_projection", side, files) for side in ("whole_command", "whole_script"))
        return Case(ours, [peer], 1e-3, ("inflating", f"melt-archive-{files}/*.nc"))

    adam: list[Side] = [("keras_peers", "melt_train")]
    by_interp: list[Side] = [("cube", "by_interp", way) for way in ("processes", "threads")]
    summers = "inflating", "melt/archive/*.nc", "0.25"
    convlstm = network("train", "multitask_convlstm", "4")
    real = {"default_run": Case(("default_run", "ours"), [("default_run", "released")], 0, ("default_run",))}
    return {
        **(real if "ICE_TEST_DATA" in os.environ else {}),
        "unet_train": Case(("unet", "ours"), [("unet", "plain", way) for way in torch_ways], 0.05, ("unet_steps",)),
        "convlstm_train": convlstm,
        "convlstm_train_torch": network("train", "multitask_convlstm", "4", keras=False),
        "cnn_train_4": network("train", "multitask_cnn", "4"),
        "cnn_train_4_torch": network("train", "multitask_cnn", "4", keras=False),
        "cnn_train_32": network("train", "multitask_cnn", "32"),
        "hindcast": network("hindcast"),
        "hindcast_torch": network("hindcast", keras=False),
        "melt_train": Case(("melt_training", "one_split"), adam, 0, ("melt_training",)),
        "melt_train_nested": Case(("melt_training", "whole_command"), adam, 0, ("melt_training",)),
        "melt_run": melt_run("400"),
        "melt_run_small": melt_run("20"),
        "melt_project": Case(("melt_projection", "ours"), [("melt_projection", "in_a_pool")], 1e-3, summers),
        "prepare": Case(("cube", "ours"), by_interp, 1e-4, ("inflating", "era5/era5_*.nc")),
        "two_workers": Case(("workers", "train", "2"), [("workers", "train", "1")], 0.01, convlstm.limit),
    }


@functools.cache  # cases that have the same side share its timings
def measure(side: Side, setup: Setup, round_number: int) -> Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        result = process.submit(call, side, setup).result()
    notes = ", ".join(f"{name} {value:.3g}" for name, value in result.notes.items())
    print(f"  {' '.join(side):62} {_median([result]):9.4g} s  {notes}", flush=True)
    return result


def compare(case: Case, setup: Setup, rounds: int) -> Times:
    """Measure the median times of ice and of the fastest peer, and the machine's limit. The answers must agree."""
    ours = [measure(case.ours, setup, 0)]
    limit = measure(("limits", *case.limit), setup, 0)  # before a peer replaces ice's output, which it may read
    fastest = min(case.peers, key=lambda side: _median([measure(side, setup, 0)]))
    theirs = [measure(fastest, setup, 0)]
    distances = {name: ours[0].distance(theirs[0], name) for name in ours[0].answers}
    print("  answers differ by:", ", ".join(f"{name} {value:.1e}" for name, value in distances.items()))
    if not all(distance <= case.tolerance for distance in distances.values()):
        raise ValueError(f"The answers disagree by more than {case.tolerance}")
    for number in range(1, rounds):
        for side, timings in ((case.ours, ours), (fastest, theirs)):
            if _median(timings[:1]) < LONG_SECONDS:
                timings.append(measure(side, setup, number))
    return Times(_median(ours), _median(theirs), _median([limit]))


def _median(timings: list[Measured]) -> float:
    return float(np.median([seconds for one in timings for seconds in one.seconds]))


def write_tables(times: dict[str, Times], folder: Path) -> None:
    tables = {"bench.csv": ("peer_s", "ratio"), "bench-limits.csv": ("limit_s", "times_limit")}
    for name, (other, quotient) in tables.items():
        rows = [
            [case, f"{own.ice_s:.4g}", f"{getattr(own, other):.4g}", f"{getattr(own, quotient):.2f}"]
            for case, own in times.items()
        ]
        with (folder / name).open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([["case", "ice_s", other, quotient], *rows])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="for the tables and 7 GB of inputs")
    arguments = parser.parse_args()
    known, setup = cases(arguments.device), Setup(arguments.folder.absolute() / "bench", arguments.device)
    if unknown := set(arguments.cases) - set(known):
        parser.error(f"there is no case {min(unknown)}; choose from {', '.join(known)}")
    setup.folder.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(ice.__file__).parent, quiet=1)  # as installing a wheel does
    print(torch.cuda.get_device_name() if setup.device != "cpu" else f"{torch.get_num_threads()} CPU threads")

    times: dict[str, Times] = {}
    failed = []
    for name in arguments.cases or known:
        print(name, flush=True)
        try:
            times[name] = compare(known[name], setup, arguments.rounds)
            print(f"  {times[name]}", flush=True)
        except Exception:  # the other cases are still worth their time
            traceback.print_exc()
            failed.append(name)
        write_tables(times, arguments.folder)
    print("", *(f"{name:22}{own}" for name, own in times.items()), *(f"{name:22}FAILED" for name in failed), sep="\n")
    return not failed


if __name__ == "__main__":
    sys.exit(not main())
