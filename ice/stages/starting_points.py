"""What `ice init` prints."""

from ice.core.config.settings import Document
from ice.core.config.template import settings_template
from ice.hpc.slurm.script import batch_script
from ice.hpc.slurm.site import Site
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages.pipeline import Pipeline

DOCUMENTS: dict[str, type[Document]] = {one.kind: one for one in (SeaIceSettings, MeltSettings, Pipeline, Site)}


def starting_point(kind: str) -> str:
    return batch_script("ice", None, Site()) if kind == "sbatch" else settings_template(DOCUMENTS[kind])
