"""The one function that writes batch scripts. A user's value stays text in them, or is refused."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ice.core.config.resources import Resources
from ice.core.errors import InputError
from ice.hpc.slurm.site import Site


def batch_script(
    name: str,
    command: Sequence[str] | None,
    site: Site,
    size: Resources | None = None,
    log: Path | None = None,
    nodes: int = 1,
    gpus: int = 0,
    requeue: bool = True,
) -> str:
    """A script that becomes `command`, so that Slurm's signals reach it. With None, it passes its arguments to ice.

    The job's number is added to the name of `log`.
    """
    options: dict[str, object] = {"job-name": name, "account": site.account, "ntasks-per-node": 1}
    options["partition"] = (site.gpu_partition if gpus else None) or site.partition
    if size:
        options |= {"nodes": nodes, "cpus-per-task": size.cpus, "mem": size.memory, "time": size.time}
    if gpus:
        options["gres"] = ":".join(filter(None, ["gpu", site.gpu_type, str(gpus)]))
    if log:
        options["output"] = f"{str(log).replace('%', '%%')}-%j.log"
    if requeue:
        options |= {"signal": f"B:USR1@{site.warning_seconds}", "requeue": True, "open-mode": "append"}
    options |= {key[2:]: value or True for key, _, value in (option.partition("=") for option in site.options)}

    variables = {"TMPDIR": site.scratch, "ICE_INTERFACE": site.interface, "ICE_LOGIN": site.login}
    exported = {key: str(value) for key, value in variables.items() if value}
    steps = [["module", "load", module] for module in site.modules]
    steps += [["mkdir", "-p", str(site.scratch)]] if site.scratch else []
    steps += [["export", f"{key}={value}"] for key, value in exported.items()]
    if command:
        steps += [["export", f"ICE_REQUEUES={site.requeues}"]] * requeue + [["exec", *command]]
    lines = [
        "#!/bin/bash" + " -l" * bool(site.modules),  # a login shell defines `module`
        *(_directive(key, value) for key, value in options.items() if value is not None),
        "set -e",
        *(shlex.join(map(_one_line, step)) for step in steps),
        *([] if command else ['PATH="$PATH:.venv/bin" exec ice "$@"']),
    ]
    return "\n".join(lines) + "\n"


def _directive(key: str, value: object) -> str:
    """sbatch reads these lines itself, and knows double quotes. A backslash would change how it reads a log's name."""
    if value is True:
        return f"#SBATCH --{key}"
    text = _one_line(str(value))
    if "\\" in text:
        raise InputError(repr(text), "holds a backslash, which sbatch cannot take", "Choose a name without one")
    quoted = text if re.fullmatch(r"[\w@%:,./+=-]+", text) else '"' + text.replace('"', '\\"') + '"'
    return f"#SBATCH --{key}={quoted}"


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise InputError(repr(text), "holds a line break or control character", "Remove it from the settings")
    return text
