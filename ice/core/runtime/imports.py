"""Import large libraries sooner, for a command that will keep them until it ends."""

import gc
import importlib


def import_for_good(module: str) -> None:
    """Import a module without looking for garbage among what it makes, now or at the process's end.

    The looking finds almost none, and takes a quarter of the time that pandas, SciPy and xarray need to load.
    """
    gc.disable()
    try:
        importlib.import_module(module)
        gc.freeze()
    finally:
        gc.enable()
