"""What `ice init` prints."""

from ice.core.settings import Document
from ice.core.template import settings_template
from ice.hpc.script import batch_script
from ice.hpc.site import Site
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages.pipeline import Pipeline

DOCUMENTS: dict[str, type[Document]] = {one.kind: one for one in (SeaIceSettings, MeltSettings, Pipeline, Site)}


def starting_point(kind: str) -> str:
    return batch_script("ice", None, Site()) if kind == "sbatch" else settings_template(DOCUMENTS[kind])
