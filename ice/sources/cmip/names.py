"""How CMIP5, CMIP6, CMIP7 and CESM spell tables, variables, versions and runs."""

import re
from pathlib import Path

from ice.core.runs import HISTORICAL, Run

MONTHLY_TABLE, DAILY_TABLE = "Amon", "day"
MEMBER = r"(?:s\d{4}-)?r\d+i\d+p\d+(?:f\d+)?"

_TABLE_SPELLINGS = {
    **dict.fromkeys(("", "amon", "apmon", "mon", "month", "monthly", "month_1", "a1"), MONTHLY_TABLE),
    **dict.fromkeys(("day", "apday", "daily", "day_1"), DAILY_TABLE),
}
# A time mean near the surface or on pressure levels, on a horizontal grid, over all kinds of surface.
_PLAIN_BRAND = re.compile(r"tavg-(u|h2m|p\d+\w?|500hPa)-hxy-(u|air)")
_VERSION = re.compile(r"[vd]\d+|latest")
_CMIP5_STORAGE = re.compile(r"files/\w+_(\d+)")  # to which the version folders link
_CESM_CASE = re.compile(r"\w\.e(?P<release>\d)\d*\.(?P<compset>\w+)\..*?(?:LE2-(?P<start>\d{4}))?\.(?P<member>\d+)")
_CESM_NAME = re.compile(r"(?P<case>.+)\.cam\.h\d[ai]?\..*")


def table_named(spelling: str) -> str:
    """`Amon` or `day`, however an archive spells them. Any other table keeps its name."""
    name = spelling.strip().removeprefix("Table ").partition(" ")[0]
    return _TABLE_SPELLINGS.get(name.lower(), name)


def table_rank(table: str) -> int:
    """Monthly means outrank daily ones. A table that is not read has rank 0."""
    return 2 if table == MONTHLY_TABLE else 1 if table == DAILY_TABLE else 0


def branded_variable(root: str, brand: str, region: str = "") -> str:
    """The CMIP6 name of a CMIP7 variable, if it is a plain global mean.

    Any other keeps its brand, so that the daily maximum, `tas_tmaxavg-h2m-hxy-u`, is never taken for `tas`.
    """
    if not brand or (_PLAIN_BRAND.fullmatch(brand) and region.lower() in ("", "glb")):
        return root
    return f"{root}_{brand}" if region.lower() in ("", "glb") else f"{root}_{brand}_{region}"


def version_of(path: Path) -> str:
    """The version folder of a file: its parent in CMIP6, and the one above in CMIP5. A Zarr store is its own."""
    if stored := _CMIP5_STORAGE.fullmatch("/".join(path.parts[-3:-1])):
        return f"v{stored[1]}"
    return next((part for part in reversed(path.parts[-3:]) if _VERSION.fullmatch(part)), "")


def is_latest(path: Path, version: str) -> bool:
    """Whether a file's version folder is called `latest`, or is where a link of that name beside it leads."""
    folder = next((folder for folder in (path, *path.parents) if folder.name == version), None)
    return bool(version) and folder is not None and folder.with_name("latest").resolve() == folder.resolve()


def cesm_case_in(name: str) -> str:
    """The case in the name of a CESM atmosphere file, or nothing."""
    parts = _CESM_NAME.fullmatch(name)
    return parts["case"] if parts else ""


def cesm_run(case: str) -> Run:
    """`b.e21.BSSP585cmip6.f09_g17.CMIP6-SSP5-8.5.002` is member 2 of CESM2 under ssp585.

    A member of the CESM2 Large Ensemble is named by its starting year too: `LE2-1231.001` is member `1231.001`.
    """
    if not (parts := _CESM_CASE.fullmatch(case)):
        return Run("CESM", case, "1")
    compset = parts["compset"]
    model = f"CESM{parts['release']}" + ("-WACCM" if compset.startswith("BW") else "")
    scenario = re.search(r"SSP\d{3}|RCP\d\d", compset)
    experiment = scenario[0] if scenario else HISTORICAL if re.search("HIST|20TR", compset) else compset
    return Run.named(model, experiment, f"{parts['start']}.{parts['member']}" if parts["start"] else parts["member"])
