"""Find the class of a forecaster: a built-in one by its name, or a user's as `FILE.py:Class` or `module:Class`."""

import functools
import hashlib
import importlib
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ice.core.errors import InputError, reading

if TYPE_CHECKING:
    from ice.seaice.models.forecaster import Forecaster

NETWORKS = {
    "unet": "ice.seaice.models.unet:UNetForecaster",
    "cnn": "ice.seaice.models.paper:Cnn",
    "extent_loss_cnn": "ice.seaice.models.paper:ExtentLossCnn",
    "convlstm": "ice.seaice.models.paper:ConvLstm",
    "multitask_cnn": "ice.seaice.models.paper:MultitaskCnn",
    "multitask_convlstm": "ice.seaice.models.paper:MultitaskConvLstm",
}
ON_SERIES = {
    "extent": "ice.seaice.models.extent:Extent",
    "damped_anomaly": "ice.seaice.models.extent:DampedAnomaly",
    "damped_anomaly_daily": "ice.seaice.models.extent:DampedAnomalyDaily",
}
MEMBERS = {"unet": 2}  # of its ensemble, where the settings give no number
EXTENT_FROM = {"unet": "extent"}  # a forecaster of maps, and the one whose extent it states
BUILT_IN = (
    NETWORKS
    | ON_SERIES
    | {
        "persistence": "ice.seaice.models.baselines:Persistence",
        "climatology": "ice.seaice.models.baselines:Climatology",
        "recent_mean": "ice.seaice.models.baselines:RecentMean",
        "trend": "ice.seaice.models.baselines:Trend",
        "anomaly_persistence": "ice.seaice.models.baselines:AnomalyPersistence",
        "damped_persistence": "ice.seaice.models.baselines:DampedPersistence",
        "damped_persistence_daily": "ice.seaice.models.daily_baseline:DampedPersistenceDaily",
        "sarima": "ice.seaice.models.autoregression:Sarima",
        "var": "ice.seaice.models.autoregression:Var",
    }
)


def forecaster_class(kind: str) -> "type[Forecaster]":
    """Import the class that `kind` names. This runs its file, so `kind` must come from the user."""
    from ice.seaice.models.forecaster import Forecaster  # xarray takes half a second to import

    place, _, name = BUILT_IN.get(kind, kind).rpartition(":")
    found = getattr(_import(place), name, None)
    if not (inspect.isclass(found) and issubclass(found, Forecaster)):
        remedy = "Name a subclass of Forecaster or NetworkForecaster, as in docs/extending.md"
        raise InputError(place, f"has no forecaster class called {name}", remedy)
    if inspect.isabstract(found):
        lacking = ", ".join(sorted(found.__abstractmethods__))
        raise InputError(place, f"{name} lacks the method {lacking}", "Add it, as in docs/extending.md")
    return found


def is_network(kind: str) -> bool:
    """Say whether this kind is trained by a group of workers. A built-in one is not imported, as PyTorch is slow to."""
    return kind in NETWORKS if kind in BUILT_IN else forecaster_class(kind).is_network


def uses_series(kind: str) -> bool:
    """Say whether this kind may read the record's time series as well as its cube."""
    return kind in ON_SERIES or (kind not in BUILT_IN and not is_network(kind))


def needs_maps(kind: str) -> bool:
    """Say whether this kind cannot work on series alone. The baselines then forecast only their extent."""
    return kind == "var" or is_network(kind)


def portable(kind: str) -> str:
    """Drop the folder from a kind, so that a model is the same wherever its file lies."""
    return Path(kind).name


def code_digest(kind: str) -> str | None:
    """Digest the files that define a user's class and its parents, so that an edit makes its fits stale."""
    if kind in BUILT_IN:
        return None
    parents = [one for one in forecaster_class(kind).__mro__ if one.__module__.partition(".")[0] != "ice"]
    files = [getattr(sys.modules[one.__module__], "__file__", None) for one in parents]
    own = [Path(file) for file in dict.fromkeys(files) if file and Path(file).stem not in sys.stdlib_module_names]
    return hashlib.blake2b(b"".join(file.read_bytes() for file in own), digest_size=12).hexdigest()


def _import(place: str) -> ModuleType:
    try:
        if not place.endswith(".py"):
            return importlib.import_module(place)
        with reading(place, "a Python file", "Check the path, which is relative to the settings file"):
            source = Path(place).read_bytes()
        return _run_file(place, source)
    except (ImportError, SyntaxError) as error:
        raise InputError(place, f"cannot be imported ({error})", "Correct it, or install what it needs") from error


@functools.cache
def _run_file(path: str, source: bytes) -> ModuleType:
    """Run a file as a module, once for each version of its text. Its name cannot hide an installed module."""
    module = ModuleType(f"{Path(path).stem}_{hashlib.blake2b(path.encode() + source, digest_size=6).hexdigest()}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module
