"""The names that ice may write in an output folder, and the version of the method behind each.

When a change to the code alters what a result holds, raise the last number of its method. The stored results of that
method, and of the methods that build on it, are then made again.
"""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

Method = tuple[int, ...]

CUBE = (2,)  # what follows the cube is fingerprinted by the cube's content, so it does not build on this version
EXPLORATION = (2,)
FIT = (4,)
HINDCAST = (*FIT, 1)
SCORES = (*HINDCAST, 1)
FORECAST = (*HINDCAST, 1)
OUTLOOK = (*FIT, 1)

SURVEY = (1,)
EMULATOR = (*SURVEY, 1)
PROJECTION = (*EMULATOR, 1)
SUMMARY = (*PROJECTION, 1)

# {name} stands for each forecaster or predictor of the settings. The first pattern that matches a result applies.
RESULTS: dict[str, dict[str, Method]] = {
    "seaice": {
        "cube.zarr": CUBE,
        "explore.html": EXPLORATION,
        "explore-files": EXPLORATION,
        "correlations.csv": EXPLORATION,
        "fits/{name}/????-??/seed*": FIT,
        "fits/{name}/????-??/extent": FIT,
        "fits/{name}/????-??/*.nc": HINDCAST,
        "models/{name}": FIT,
        "hindcasts/{name}.nc": HINDCAST,
        "validation.csv": SCORES,
        "scores.csv": SCORES,
        "scores_by_month.csv": SCORES,
        "scores_by_region.csv": SCORES,
        "scores_by_start_day.csv": SCORES,
        "extent_scores.csv": SCORES,
        "date_scores.csv": SCORES,
        "reliability.csv": SCORES,
        "skill.csv": SCORES,
        "comparisons.csv": SCORES,
        "report.html": SCORES,
        "report-files": SCORES,
        "forecasts/{name}-????-??*": FORECAST,
        "outlook/outlook.csv": OUTLOOK,
        "outlook/backtest.csv": OUTLOOK,
        "outlook/scores.csv": OUTLOOK,
        "outlook/fields.nc": OUTLOOK,
        "outlook/outlook.html": OUTLOOK,
        "outlook/outlook-files": OUTLOOK,
    },
    "melt": {
        "parts/headers/*": SURVEY,
        "parts/survey/*": SURVEY,
        "parts/training/*": SURVEY,
        "inventory.csv": SURVEY,
        "models/{name}": EMULATOR,
        "validation.csv": EMULATOR,
        "parts/*": PROJECTION,
        "projections.nc": PROJECTION,
        "datasets.csv": PROJECTION,
        "summary.csv": SUMMARY,
        "uncertainty.csv": SUMMARY,
        "by_model.csv": SUMMARY,
        "warming_levels.csv": SUMMARY,
        "comparison.csv": SUMMARY,
        "sea_level.csv": SUMMARY,
        "headline.txt": SUMMARY,
        "feature_maps/{name}.nc": SUMMARY,
        "report.html": SUMMARY,
        "report-files": SUMMARY,
    },
}

# These, and all that is under them, are ice's from the day that it first uses a folder.
RESERVED = ("ice.log", "resolved-settings.yaml", "versions.yaml", "ray-logs", "dask-logs", "submissions", "parts")


def method_of(name: str, job: str | None) -> Method:
    """Return the current version of the method that makes the result `name`, in a folder of this job or of any."""
    for table in [RESULTS[job]] if job in RESULTS else RESULTS.values():
        for pattern, method in table.items():
            if fnmatchcase(name, pattern.format(name="*")):
                return method
    raise LookupError(f"{name} is not among the RESULTS of ice/core/outputs.py")


def is_reserved(name: str) -> bool:
    return PurePosixPath(name).parts[0] in RESERVED
