"""A job file: which stages of which settings run, and how big each is."""

from pathlib import Path

from pydantic import Field

from ice.core.config.resources import Resources
from ice.core.config.settings import Document, Location, Override
from ice.core.config.yaml_files import read_yaml
from ice.core.errors import InputError
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings


class StageSize(Resources):
    nodes: int = Field(1, ge=1)
    """`seaice train`, `seaice evaluate` and the melt stages that read runs can use several."""
    gpus: int = Field(0, ge=0)
    """On each node. Each gets a worker, or several when there are many small fits."""


class Pipeline(Document):
    kind = "job"

    settings: Location = Field(examples=["settings.yaml"])
    """The settings file, of either job."""
    changes: list[Override] = []
    """Changes to it, as on the command line, such as [training.epochs=30, prepare.jobs=4]."""
    stages: dict[str, StageSize | None] = Field(
        min_length=1,
        examples=[{"prepare": {"cpus": 4}, "train": {"nodes": 2, "gpus": 2, "cpus": 4, "time": "4h"}, "evaluate": {}}],
    )
    """The stages to run, each in its own Slurm job, with its nodes, gpus, cpus, memory and time."""


def load_settings(path: Path, overrides: list[str]) -> SeaIceSettings | MeltSettings:
    """The settings of whichever job the file is for."""
    tree = read_yaml(path)
    if "stages" in tree:
        raise InputError(path, "is a job file", "Name the settings file that it points to")
    return (MeltSettings if "ensemble" in tree else SeaIceSettings).load(path, overrides)
