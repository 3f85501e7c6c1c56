"""Read intake-esm catalogues: a JSON description, and a table with one row for each file.

A site's catalogue has millions of rows, so they are filtered as they are read.
"""

import csv
import functools
import gzip
import json
import operator
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ice.core.errors import InputError, reading
from ice.core.runs import Run
from ice.sources.cmip import names
from ice.sources.cmip.archive import Entry, entry_from_name
from ice.sources.io.tables import find_header

SUFFIXES = (".json", ".csv", ".gz")
_REMOTE = re.compile(r"\s*(?!file:)\w+://")

# The columns for each fact in CMIP6 and CMIP7 catalogues, then in CMIP5 ones.
_COLUMNS = {
    "model": ("source_id", "model"),
    "experiment": ("experiment_id", "experiment"),
    "member": ("member_id", "variant_label", "ensemble_member"),
    "variable": ("variable_id", "variable"),
    "table": ("table_id", "mip_table", "frequency"),
    "grid_label": ("grid_label",),
    "version": ("version",),
    "brand": ("branding_suffix", "variable_branding_suffix"),
    "region": ("region",),
}

Rows = Iterator[list[str]]


class _Row(NamedTuple):
    """What is kept of a row until the end. An entry takes several times the memory, and many rows are outranked."""

    asset: str
    table: str
    grid_label: str
    version: str


class Catalogue:
    """What a catalogue lists of some variables. A relative path is relative to the catalogue.

    Only the rows that may be read are kept: those of selected runs, in the best table. Any other data set keeps one
    row, by which the inventory can list it, and so does a run that has none of the variables.
    """

    def __init__(self, path: Path, variables: Collection[str], is_selected: Callable[[Run], bool]) -> None:
        self.path, self.variables = path, variables
        self.unidentified: list[Path] = []
        self.ignored: Counter[str] = Counter()  # the files of other variables that were not kept
        self._is_selected = functools.cache(is_selected)
        self._runs: set[Run] = set()
        self._rows: dict[tuple[Run, str], list[_Row]] = {}
        run_named, table_named = functools.cache(Run.named), functools.cache(names.table_named)
        for model, experiment, member, root, table, grid_label, version, brand, region, asset in _facts(path):
            variable = names.branded_variable(root, brand, region)
            if model and experiment and member and variable:
                self._add(
                    run_named(model, experiment, member), variable, asset, table_named(table), grid_label, version
                )
            elif variable and variable not in variables:
                self.ignored[variable] += 1
            elif entry := entry_from_name(_local(path, asset)):
                self._add(entry.run, entry.variable, asset, entry.table, entry.grid_label, version)
            else:
                self.unidentified.append(_local(path, asset))

    def take_entries(self) -> Iterator[Entry]:
        """Hand the rows over as entries, once. Each row's memory is freed as it goes."""
        while self._rows:
            (run, variable), rows = self._rows.popitem()
            for asset, table, grid_label, version in rows:
                file = _local(self.path, asset)
                yield Entry(file, run, variable, table, grid_label, version or names.version_of(file))

    def _add(self, run: Run, variable: str, asset: str, table: str, grid_label: str, version: str) -> None:
        if variable not in self.variables and run in self._runs:
            self.ignored[variable] += 1
            return
        self._runs.add(run)
        rows = self._rows.setdefault((run, variable), [])
        rank = names.table_rank(table)
        if rows and rank > names.table_rank(rows[0].table):
            rows.clear()
        if not rows or (rank and table == rows[0].table and self._is_selected(run)):
            rows.append(_Row(asset, table, sys.intern(grid_label), sys.intern(version)))


def _local(catalogue: Path, asset: str) -> Path:
    return catalogue.parent / asset.removeprefix("file://")


def _facts(path: Path) -> Iterator[Iterator[str]]:
    """For each row that names a file: the facts of `_COLUMNS`, empty where they are absent, and then the file."""
    with _rows(path) as (columns, asset, rows):
        absent = len(columns)
        places = [next((columns.index(name) for name in own if name in columns), absent) for own in _COLUMNS.values()]
        pick, place = operator.itemgetter(*places, columns.index(asset)), columns.index(asset)
        has_local_file = False
        for row in rows:
            if row[place].strip() and row[place].lower() != asset:  # and not the header again
                row.append("")  # for the absent columns
                has_local_file = has_local_file or not _REMOTE.match(row[place])
                yield map(str.strip, pick(row))
    if not has_local_file:
        raise InputError(path, "lists no local file", "Copy the data to disk, and name their folder")


@contextmanager
def _rows(path: Path) -> Iterator[tuple[list[str], str, Rows]]:
    """The names of the columns, the name of the one that holds the paths, and the rows."""
    asset, table = "path|zstore|uri", path
    if path.suffix.lower() == ".json":
        with reading(path, "an intake-esm catalogue"):
            description = json.loads(path.read_text(encoding="utf-8-sig"))
        try:
            asset = description["assets"]["column_name"].lower()
            if description.get("catalog_file"):
                table = _local(path, description["catalog_file"])
            else:
                records = [{key.lower(): value for key, value in row.items()} for row in description["catalog_dict"]]
        except (KeyError, TypeError, AttributeError) as error:
            fault = "is not an intake-esm catalogue"
            raise InputError(path, fault, "It needs 'assets', and 'catalog_file' or 'catalog_dict'") from error
        if table == path:
            columns = sorted({asset}.union(*records))
            yield columns, asset, ([str(record.get(name) or "") for name in columns] for record in records)
            return
    opener = gzip.open if table.suffix.lower() == ".gz" else open
    with (
        reading(table, "a CSV table", "Save it as CSV in UTF-8", also=(csv.Error, zlib.error)),
        opener(table, "rt", encoding="utf-8-sig") as lines,
    ):
        skipped, separator, columns, _ = find_header(lines, [asset], table)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        asset = next(name for name in asset.split("|") if name in columns)
        yield columns, asset, _whole_rows(reader, len(columns), skipped, table)


def _whole_rows(rows: Rows, width: int, skipped: int, path: Path) -> Rows:
    for line, row in enumerate(rows, start=skipped + 1):
        if not any(row) or row[0].startswith("#"):
            continue
        if len(row) != width and (len(row) < width or any(row[width:])):
            fault = f"line {line} has {len(row)} values for {width} columns"
            raise InputError(path, fault, "Mend or delete the line; quote a value that holds a comma")
        yield row
