"""Seasonal means of one variable, from the files of one CMIP or CESM run."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from scipy.linalg.blas import daxpy

from ice.core import months
from ice.core.errors import InputError
from ice.sources.cmip.monthly_file import MonthlyFile
from ice.sources.io import overlap
from ice.sources.io.spans import Span, parts_of, spans_of
from ice.sources.io.time_axis import Period, TimeAxis

SUMMER = (6, 7, 8)
WHOLE_YEAR = tuple(range(1, 13))

Step = tuple[MonthlyFile, int]  # a file, and a position on its time axis


class MonthlyFiles:
    """Knows which steps make up each season. A season is a stretch of months within one year.

    Two steps for the same time are compared, and refused if they differ. The arguments are those of `MonthlyFile`.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        variable: str,
        units: str | None = None,
        level: float | None = None,
        member: str | None = None,
        lowest: float | None = None,
    ) -> None:
        self.variable = variable
        files = [MonthlyFile(path, variable, units, level, member, lowest) for path in paths]
        self.unused = [InputError(file.path, *fault) for file in files if (fault := _why_no_summer(file))]
        self.files = [file for file in files if not _why_no_summer(file)]
        if not self.files:
            raise self.unused[0]
        first = self.files[0]
        self.grid, self.credit, self.generated = first.axes.grid, first.credit, first.generated
        for file in self.files:
            if not file.axes.grid.matches(self.grid):
                raise InputError(file.path, f"is on another grid than {first.path}", "Keep the files of one grid")
        self._places = _places_of(tuple(file.time for file in self.files))
        # A span that several steps claim is added when they have been compared.
        self._chosen: dict[Span, Step] = {
            span: (self.files[places[0][0]], places[0][1]) for span, places in self._places.items() if len(places) == 1
        }

    def years(self, season: Sequence[int] = SUMMER) -> list[int]:
        """The years that have the whole season."""
        first, last = min(file.years[0] for file in self.files), max(file.years[1] for file in self.files)
        return [year for year in range(first, last + 1) if self._spans(year, season)]

    def means(self, years: Sequence[int], season: Sequence[int] = SUMMER) -> Iterator[np.ndarray]:
        """One (lat, lon) map for each year, with steps weighted by their length.

        A cell that is masked in any step is NaN. Only the season is read.
        """
        steps = self.steps(years, season)
        by_file = itertools.groupby(itertools.chain.from_iterable(steps), key=lambda step: step[0])
        maps = itertools.chain.from_iterable(file.read([position for _, position in own]) for file, own in by_file)
        for own in steps:
            days = [file.days[position] for file, position in own]
            total = sum(days)
            mean = next(maps).astype(float, order="C")
            mean *= days[0] / total
            for count in days[1:]:  # BLAS scales and adds in one pass, in place
                daxpy(next(maps).astype(float, order="C").ravel(), mean.ravel(), a=count / total)
            yield mean

    def steps(self, years: Sequence[int], season: Sequence[int] = SUMMER) -> list[list[Step]]:
        """The steps that make up each year's season. Steps that claim the same time are compared here."""
        spans = [self._spans(year, season) for year in years]
        contested = [span for own in spans for span in own if span not in self._chosen]
        for _, own in itertools.groupby(contested, key=lambda span: [place[0] for place in self._places[span]]):
            self._settle(list(own))
        return [[self._chosen[span] for span in own] for own in spans]

    def _spans(self, year: int, season: Sequence[int]) -> list[Span]:
        """What makes up one season, or nothing if part of it is missing."""
        whole = Span(months.number(year, season[0]), len(season))
        return parts_of(whole, self._places, self.files[0].time.calendar)

    def _claims(self, span: Span) -> list[Step]:
        return [(self.files[number], position) for number, position in self._places[span]]

    def _settle(self, spans: list[Span]) -> None:
        """Choose one step for each of these spans, which the same files claim. Each file is read in one pass."""
        if _is_hadley_seam(spans, self._claims(spans[0])):
            self._chosen[spans[0]] = max(self._claims(spans[0]), key=lambda step: step[1])
            return
        positions = _positions_by_file(step for span in spans for step in self._claims(span))
        with ExitStack() as stack:
            maps = {file: stack.enter_context(closing(file.read(own))) for file, own in positions.items()}
            for span in spans:
                what = f"{self.variable} in {span}"
                chosen = overlap.choose(self._claims(span), what, lambda step: next(maps[step[0]]), _path_of)
                self._chosen[span] = chosen


@functools.lru_cache(maxsize=4)  # the members of a model have the same axes
def _places_of(axes: tuple[TimeAxis, ...]) -> dict[Span, list[tuple[int, int]]]:
    """For each span, the number of every axis that has it, with its position there."""
    places = defaultdict(list)
    for number, axis in enumerate(axes):
        for position, span in enumerate(spans_of(axis)):
            places[span].append((number, position))
    return dict(places)


def _path_of(step: Step) -> Path:
    return step[0].path


def _positions_by_file(steps: Iterable[Step]) -> dict[MonthlyFile, list[int]]:
    positions = defaultdict(list)
    for file, position in steps:
        positions[file].append(position)
    return positions


def _is_hadley_seam(spans: list[Span], claims: list[Step]) -> bool:
    """Whether one file ends with the December that begins the next, as HadGEM2's do. The earlier file's then stands."""
    ends = sorted((position == 0, position == len(file.spans) - 1) for file, position in claims)
    return len(spans) == 1 and months.calendar(spans[0].month) == 12 and ends == [(False, True), (True, False)]


def _why_no_summer(file: MonthlyFile) -> tuple[str, str] | None:
    """The fault and the remedy, if a file's steps cannot make up any summer."""
    period = file.time.period
    if period in (Period.MONTH, Period.DAY):
        return None
    if any(span.month_count == 1 or (months.calendar(span.month), span.month_count) == (6, 3) for span in file.spans):
        return None
    if period in (Period.HOURS, Period.DAYS):
        return f"has {period.value} steps, not daily or monthly means", "Average it with `cdo monmean`"
    if not file.time.has_bounds:
        fault = f"has {period.value} steps, and no time bounds that show them to be means of June to August"
        return fault, "Use monthly means, or give it bounds"
    return f"has {period.value} means, none of them of June to August", "Use monthly means"
