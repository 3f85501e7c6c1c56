import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest


@pytest.mark.ray
def test_the_demo_finds_both_planted_signals_and_calls_no_other_host(tmp_path):
    trace = ["strace", "-fqq", "--seccomp-bpf", "-o", "trace", "-e", "trace=connect"] if shutil.which("strace") else []
    result = subprocess.run([*trace, sys.executable, "-m", "ice", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert str(tmp_path / "ice-demo/melt/report.html") in result.stdout.splitlines()[-1]

    scores = (
        pd.read_csv(tmp_path / "ice-demo/seaice/scores.csv").query("metric == 'rmse'").set_index("forecaster").value
    )
    networks = scores.index.str.startswith("multitask")
    assert networks.sum() == 2
    assert scores[networks].max() < 0.8 * scores[~networks].min()
    validation = pd.read_csv(tmp_path / "ice-demo/melt/validation.csv").set_index(["method", "predictor"]).rmse
    assert (validation["network"] < 0.5 * validation["linear"]).all()
    if trace:
        called = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text()))
        assert {address.removeprefix("::ffff:") for address in called} - {"::1"} == {"127.0.0.1"}


def test_the_demo_leaves_a_used_folder_alone(tmp_path, ice):
    (tmp_path / "melt.yaml").write_text("mine")
    assert ice("demo", "--output", tmp_path)[0] == 2
    assert (tmp_path / "melt.yaml").read_text() == "mine"
