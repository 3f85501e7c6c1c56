"""intake-esm catalogues: a JSON description, and a table with one row for each file."""

import json
from pathlib import Path

from ice.core.errors import InputError, reading
from ice.core.runs import Run
from ice.sources.cmip.archive import MONTHLY_TABLE, Entry, version_of
from ice.sources.io.tables import Table

SUFFIXES = (".json", ".csv", ".gz")

# The columns for each fact in CMIP6 catalogues, then in CMIP5 ones.
_COLUMNS = {
    "model": ("source_id", "model"),
    "experiment": ("experiment_id", "experiment"),
    "member": ("member_id", "ensemble_member"),
    "variable": ("variable_id", "variable"),
    "table": ("table_id", "mip_table"),
    "grid_label": ("grid_label",),
    "version": ("version",),
}


def read_catalogue(path: Path) -> list[Entry | Path]:
    """An entry for each row that identifies its file, and the bare path for any other.

    A relative path is relative to the catalogue. Only local files are ever opened.
    """
    asset = "path"
    if path.suffix.lower() != ".json":
        rows = Table(path, [asset], plain=False).cells.to_dict("records")
    else:
        with reading(path, "an intake-esm catalogue"):
            description = json.loads(path.read_text(encoding="utf-8-sig"))
        try:
            asset = description["assets"]["column_name"].lower()
            if description.get("catalog_file"):
                table = path.parent / description["catalog_file"].removeprefix("file://")
                rows = Table(table, [asset], plain=False).cells.to_dict("records")
            else:
                rows = [
                    {key.lower(): str(value or "") for key, value in row.items()} for row in description["catalog_dict"]
                ]
        except (KeyError, TypeError, AttributeError) as error:
            fault = "is not an intake-esm catalogue"
            raise InputError(path, fault, "It needs 'assets', and 'catalog_file' or 'catalog_dict'") from error
    return [_entry(path.parent / row[asset].removeprefix("file://"), row) for row in rows if row.get(asset)]


def _entry(path: Path, row: dict) -> Entry | Path:
    facts = {fact: next((row[name] for name in names if row.get(name)), "") for fact, names in _COLUMNS.items()}
    if not all(facts[fact] for fact in (*Run._fields, "variable")):
        return path
    run = Run.named(facts["model"], facts["experiment"], facts["member"])
    version = facts["version"] or version_of(path)
    return Entry(path, run, facts["variable"], facts["table"] or MONTHLY_TABLE, facts["grid_label"], version)
