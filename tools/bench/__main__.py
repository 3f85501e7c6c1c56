"""Time ice and its peers in turn, check that their answers agree, and write build/bench.csv.

    python -m tools.bench [--device cuda] [--rounds 3] [CASE ...]

Each timing has a new process. The first round tries each of a peer's settings, and the later ones repeat the
fastest. The network cases need only PyTorch and NumPy: without Keras, plain PyTorch is the peer.
`default_run` needs the real data that ICE_TEST_DATA names.
"""

import argparse
import csv
import functools
import importlib.util
import itertools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from tools.bench.measure import Measured, Setup, Side, call

LONG_SECONDS = 30  # a side that takes longer is timed once


@dataclass(frozen=True)
class Case:
    ours: Side
    peers: list[Side]
    tolerance: float  # of the relative distance between the answers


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
        return Case(("networks", work, *size), peers, 0.05)

    def melt_run(files: str) -> Case:
        return Case(("melt_projection", "whole_command", files), [("melt_projection", "whole_script", files)], 1e-3)

    adam: list[Side] = [("keras_peers", "melt_train")]
    real = {"default_run": Case(("default_run", "ours"), [("default_run", "released")], 0)}
    return {
        **(real if "ICE_TEST_DATA" in os.environ else {}),
        "unet_train": Case(("unet", "ours"), [("unet", "plain", way) for way in torch_ways], 0.05),
        "convlstm_train": network("train", "multitask_convlstm", "4"),
        "cnn_train_4": network("train", "multitask_cnn", "4"),
        "cnn_train_32": network("train", "multitask_cnn", "32"),
        "hindcast": network("hindcast"),
        "convlstm_train_torch": network("train", "multitask_convlstm", "4", keras=False),
        "cnn_train_4_torch": network("train", "multitask_cnn", "4", keras=False),
        "hindcast_torch": network("hindcast", keras=False),
        "melt_train": Case(("melt_training", "one_split"), adam, 0),
        "melt_train_nested": Case(("melt_training", "nested"), adam, 0),
        "melt_run": melt_run("400"),
        "melt_run_small": melt_run("20"),
        "melt_project": Case(("melt_projection", "ours"), [("melt_projection", "in_a_pool")], 1e-3),
        "prepare": Case(("cube", "ours"), [("cube", "by_interp", way) for way in ("processes", "threads")], 1e-4),
        "two_workers": Case(("workers", "train", "2"), [("workers", "train", "1")], 0.01),
    }


def measure(side: Side, setup: Setup) -> Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        result = process.submit(call, side, setup).result()
    notes = ", ".join(f"{name} {value:.3g}" for name, value in result.notes.items())
    print(f"  {' '.join(side):62} {np.median(result.seconds):9.4g} s  {notes}", flush=True)
    return result


_first = functools.cache(measure)  # two cases have the same peer


def compare(case: Case, setup: Setup, rounds: int) -> tuple[float, float, bool]:
    """Measure the median time of ice and of the fastest peer, and find whether they agree."""
    ours = [measure(case.ours, setup)]
    tried = {side: _first(side, setup) for side in case.peers}
    fastest = min(tried, key=lambda side: np.median(tried[side].seconds))
    theirs = [tried[fastest]]
    for _ in range(rounds - 1 if np.median(ours[0].seconds) < LONG_SECONDS else 0):
        ours.append(measure(case.ours, setup))
        theirs += [measure(fastest, setup)] if np.median(theirs[0].seconds) < LONG_SECONDS else []
    distances = {name: ours[0].distance(theirs[0], name) for name in ours[0].answers}
    print("  answers differ by:", ", ".join(f"{name} {value:.1e}" for name, value in distances.items()))
    ice_s, peer_s = (float(np.median([t for one in side for t in one.seconds])) for side in (ours, theirs))
    return ice_s, peer_s, all(distance <= case.tolerance for distance in distances.values())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="for bench.csv and 6 GB of inputs")
    arguments = parser.parse_args()
    known, setup = cases(arguments.device), Setup(arguments.folder.absolute() / "bench", arguments.device)
    setup.folder.mkdir(parents=True, exist_ok=True)
    print(torch.cuda.get_device_name() if setup.device != "cpu" else f"{torch.get_num_threads()} CPU threads")
    rows, agreed = [["case", "ice_s", "peer_s", "ratio"]], True
    for name in arguments.cases or known:
        print(name, flush=True)
        ice_s, peer_s, agree = compare(known[name], setup, arguments.rounds)
        print(f"  ratio {peer_s / ice_s:.2f}" if agree else "  THE ANSWERS DISAGREE", flush=True)
        rows += [[name, f"{ice_s:.4g}", f"{peer_s:.4g}", f"{peer_s / ice_s:.2f}"]] if agree else []
        agreed &= agree
        with (arguments.folder / "bench.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
    return agreed


if __name__ == "__main__":
    sys.exit(not main())
