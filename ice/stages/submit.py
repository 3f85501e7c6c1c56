"""`ice submit`: check a pipeline on the login node, freeze its settings, and send it as a chain of Slurm jobs."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ice.core.config.resources import seconds_of
from ice.core.config.yaml_files import write_yaml
from ice.core.errors import InputError
from ice.core.files import check_present
from ice.core.runtime.machine import PYTHON
from ice.hpc import slurm
from ice.hpc.ray import horovod
from ice.hpc.ray.layout import Node, task_workers, training_layout
from ice.hpc.slurm.script import batch_script
from ice.hpc.slurm.site import Site
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages.pipeline import Pipeline, StageSize, load_settings
from ice.stages.workspace import claimed
from ice.stages.workspace.checks import check_output
from ice.stages.workspace.journal import RUN, STAGES, Entry, entries, unfinished_jobs

SETTINGS_FILE, SITE_FILE = "settings.yaml", "site.yaml"
_ON_RAY = {"seaice": ("train", "evaluate", "run"), "melt": ("inventory", "train", "project", "run")}
_SIGNAL_SLACK = 60  # seconds by which Slurm's warning may come early


@dataclass(frozen=True)
class Submission:
    """A checked pipeline. Nothing is written or sent before `send`."""

    settings: SeaIceSettings | MeltSettings
    site: Site
    folder: Path  # for the frozen settings, the scripts and their logs
    scripts: dict[str, str]  # by stage, in order

    @classmethod
    def of(cls, job: str | Path, site: str | Path, overrides: Iterable[str] = ()) -> Self:
        """`job` and `site` are files, or the names of files in `jobs/` and `slurm/`."""
        pipeline, profile = Pipeline.load(_named(job, "jobs")), Site.load(_named(site, "slurm"))
        settings = load_settings(pipeline.settings, [*pipeline.changes, *overrides])
        folder = settings.output / "submissions" / f"{datetime.datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]
        if isinstance(settings, SeaIceSettings) and not settings.prepare.site:
            prepare = settings.prepare.model_copy(update={"site": folder / SITE_FILE})
            settings = settings.model_copy(update={"prepare": prepare})
        stages, scripts = _in_order(pipeline, settings.kind), {}
        check_present(settings.inputs)
        for stage, size in stages.items():
            _check_settings(stage, settings)
            check_output(settings, stage)
            _check_size(stage, size, settings, profile, pipeline.source)
            command = [*PYTHON, "ice", settings.kind, stage, str(folder / SETTINGS_FILE)]
            name = f"ice-{settings.kind}-{stage}"
            scripts[stage] = batch_script(name, command, profile, size, folder / stage, size.nodes, size.gpus)
        return cls(settings, profile, folder, scripts)

    def send(self) -> dict[str, str]:
        """Returns each stage's job number. Either the whole chain is queued, or none of it."""
        for stage, script in self.scripts.items():
            slurm.call("sbatch", "--test-only", script=script, about=f"stage {stage}")
        jobs: dict[str, str] = {}
        try:
            with claimed(self.settings, "train" if "train" in self.scripts else [*self.scripts][-1]) as store:
                if waiting := slurm.queued(unfinished_jobs(entries(store))):
                    fault = f"already has the jobs {' '.join(waiting)} in the queue"
                    raise InputError(store.root, fault, "Wait, cancel them with scancel, or choose another output")
                self.folder.mkdir(parents=True)
                write_yaml(self.folder / SETTINGS_FILE, self.settings.model_dump(mode="json"))
                write_yaml(self.folder / SITE_FILE, self.site.model_dump(mode="json"))
                for stage, script in self.scripts.items():
                    jobs[stage] = self._queue(stage, script, after=next(reversed(jobs.values()), None))
                    log = str(self.folder / f"{stage}-{jobs[stage]}.log")
                    Entry(stage=stage, state="queued", job=jobs[stage], log=log).save(store)
            slurm.call("scontrol", "release", next(iter(jobs.values())))
        except BaseException:
            if jobs:
                slurm.call("scancel", *jobs.values())
            raise
        return jobs

    def _queue(self, stage: str, script: str, after: str | None) -> str:
        path = self.folder / f"{stage}.sbatch"
        path.write_text(script, encoding="utf-8")
        wait = [f"--dependency=afterok:{after}", "--kill-on-invalid-dep=yes"] if after else ["--hold"]
        return slurm.call("sbatch", "--parsable", *wait, str(path), about=f"stage {stage}").split()[-1].split(";")[0]


def _named(name: str | Path, folder: str) -> Path:
    shipped = Path(folder, f"{name}.yaml")
    return shipped if not Path(name).expanduser().is_file() and shipped.is_file() else Path(name)


def _in_order(pipeline: Pipeline, kind: str) -> dict[str, StageSize]:
    known = (*STAGES[kind], RUN)
    for stage in pipeline.stages.keys() - known:
        raise InputError(pipeline.source, f"ice {kind} has no stage '{stage}'", f"Use any of {', '.join(known)}")
    return {stage: pipeline.stages[stage] or StageSize() for stage in known if stage in pipeline.stages}


def _check_settings(stage: str, settings: SeaIceSettings | MeltSettings) -> None:
    """What the stage would refuse at its start, after its wait in the queue."""
    if isinstance(settings, MeltSettings):
        if stage == "train":
            _ = settings.given_training
        return
    if stage in ("train", "evaluate", RUN):
        _ = settings.periods
    if stage in ("train", RUN) and settings.training.backend == "horovod":
        horovod.check_installed()


def _check_size(stage: str, size: StageSize, settings: SeaIceSettings | MeltSettings, site: Site, where: str) -> None:
    where = f"{where}, stage {stage}"
    if seconds_of(size.time) <= site.warning_seconds + _SIGNAL_SLACK:
        fault = f"has the time {size.time}, and would be stopped at once by the site's warning_seconds"
        raise InputError(where, fault, "Give it more time")
    nodes = [Node(size.cpus, size.gpus)] * size.nodes
    try:
        if stage not in _ON_RAY[settings.kind]:
            if size.nodes > 1:
                raise InputError("nodes", f"is {size.nodes}, but this stage runs on one", "Remove it")
        elif not settings.ray_address:
            (task_workers if isinstance(settings, MeltSettings) else training_layout)(nodes, settings.workers)
    except InputError as error:
        raise InputError(where, error.reason, error.remedy) from None
