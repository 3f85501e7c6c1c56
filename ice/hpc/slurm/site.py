"""A site's profile: what one cluster needs in every batch script."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ice.core.config.settings import Document, Location, OneOrMore
from ice.hpc.slurm import REQUEUES

_OWN_OPTIONS = "--dependency --hold --no-requeue --signal --wrap --array --wait --output --time --nodes --test-only"


def _option(text: str) -> str:
    if not re.fullmatch(r"--[a-z][a-z-]*(=.+)?", text, re.DOTALL):
        raise ValueError(f"write it as --name or --name=value, not '{text}'")
    if text.partition("=")[0] in _OWN_OPTIONS.split():
        raise ValueError(f"ice decides {text.partition('=')[0]} itself")
    name, _, cluster = text.partition("=")
    if name in ("--cluster", "--clusters"):
        remedy = f"export SLURM_CLUSTERS={cluster} instead, before `ice submit` and `ice status`"
        raise ValueError(f"{name} would reach only sbatch, and the jobs would stay held: {remedy}")
    return text


def _module(name: str) -> str:
    if name.startswith("-"):
        raise ValueError(f"'{name}' is not the name of a module")
    return name


def _expanded(value: Any) -> Any:
    """Variables are filled in here, for nothing in a profile reaches a shell unquoted."""
    if not isinstance(value, str) or "$" not in value:
        return value
    if unknown := re.search(r"\$\{?\w+\}?", expanded := os.path.expandvars(value)):
        raise ValueError(f"{unknown[0]} is not set here, where the job is submitted")
    return getattr(value, "folder", Path()) / Path(expanded).expanduser()


class Site(Document):
    kind = "site"

    account: str | None = None
    """The project that is charged."""
    partition: str | None = None
    """For stages with no GPU. Default: the cluster's own."""
    gpu_partition: str | None = None
    """For stages with GPUs. Default: `partition`."""
    gpu_type: str | None = None
    """Such as a100, where the cluster has several kinds."""
    modules: Annotated[list[Annotated[str, AfterValidator(_module)]], OneOrMore] = []
    """Each is given to `module load`."""
    scratch: Annotated[Location, BeforeValidator(_expanded)] | None = None
    """A folder on each node's own disk, for temporary files. $USER and the like are filled in at submission."""
    interface: str | None = None
    """The network that joins the nodes, such as ib0. Default: the one that Slurm reaches them by."""
    login: str | None = None
    """The login node's name from outside, for the ssh line of `ice status`."""
    options: Annotated[list[Annotated[str, AfterValidator(_option)]], OneOrMore] = []
    """More options for sbatch, such as --qos=long."""
    warning_seconds: int = Field(120, ge=1, le=65_535)
    """How long before its time limit a job stops, saves and requeues. Slurm may warn up to a minute sooner."""
    requeues: int = Field(REQUEUES, ge=0)
    """The most times that one job does so."""
