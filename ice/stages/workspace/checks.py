"""Refuse an output folder in which a job would write over a user's files, before anything is written."""

import glob
from fnmatch import fnmatchcase
from pathlib import Path

from ice.core.config.settings import JobSettings
from ice.core.drafts import on_another_disk
from ice.core.errors import InputError
from ice.core.outputs import RESERVED, RESULTS, is_reserved
from ice.core.store import Store, not_written_by_ice
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages.workspace.journal import RUN


def check_output(settings: JobSettings, stage: str = RUN) -> None:
    """Raise an InputError that names the cause if the job cannot safely write its results."""
    assert isinstance(settings, SeaIceSettings | MeltSettings)
    store = Store(settings.output)
    check_job(store, settings)
    patterns = _patterns(settings, stage)
    for path in settings.inputs:
        _check_input(path, store, patterns)
    for pattern in patterns:
        _check_folders(store, pattern)
        for path in store.root.glob(pattern):
            if store.is_foreign(path.relative_to(store.root).as_posix()):
                raise not_written_by_ice(path)


def check_job(store: Store, settings: JobSettings) -> None:
    """Refuse a folder of the other job, since both write `report.html`."""
    if store.job in RESULTS and store.job != settings.kind:
        raise InputError(store.root, f"holds the results of `ice {store.job}`", "Choose another output")


def _patterns(settings: SeaIceSettings | MeltSettings, stage: str) -> list[str]:
    """List the globs for all that the job may write. Unless it trains, `models/` may hold copies from elsewhere."""
    names: list[str]
    if isinstance(settings, MeltSettings):
        names, trains = list(settings.predictors), settings.training is not None
    else:
        names, trains = list(settings.scored), settings.split is not None
    trains &= stage in ("train", RUN)
    results = [pattern for pattern in RESULTS[settings.kind] if not is_reserved(pattern)]
    written = [pattern for pattern in results if trains or not pattern.startswith("models/")]
    named = {pattern.format(name=glob.escape(name)) for pattern in written for name in names}
    return [*sorted(named), *RESERVED]


def _check_input(path: Path, store: Store, patterns: list[str]) -> None:
    """Refuse an input that is a result, lies in one, or is a folder that results are written to."""
    if store.root not in path.parents:
        return
    parts = path.relative_to(store.root).parts
    for pattern in patterns:
        if all(map(fnmatchcase, parts, pattern.split("/"))):
            raise InputError(path, "is an input, and ice writes its results there", "Move it, or choose another output")


def _check_folders(store: Store, pattern: str) -> None:
    """Refuse a file, or a link to another disk, where a folder of results belongs."""
    folders = [str(folder) for folder in Path(pattern).parents[:-1]]
    for folder in [*folders, "parts"] if pattern == "parts" else folders:
        for path in store.root.glob(folder):
            if not path.is_dir():
                raise not_written_by_ice(path)
            if path.stat().st_dev != store.root.stat().st_dev:
                raise on_another_disk(path)
