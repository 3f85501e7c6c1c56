"""Keep track of which steps of which files claim each time, in arrays, as an hourly record has millions."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ice.core import months
from ice.sources.era5.fields import Field
from ice.sources.io.time_axis import Period


class Claim(NamedTuple):
    """One step of one file."""

    field: Field
    step: int


@dataclass(frozen=True, eq=False)
class Claims:
    """The steps that files have of one variable in one month, in order of time."""

    sources: list[Field]
    owners: np.ndarray  # each claim's place in `sources`
    steps: np.ndarray
    stamps: np.ndarray  # datetime64 in minutes

    def __iter__(self) -> Iterator[Claim]:
        return map(Claim, map(self.sources.__getitem__, self.owners.tolist()), self.steps.tolist())

    @property
    def fields(self) -> list[Field]:
        return [self.sources[owner] for owner in sorted(set(self.owners.tolist()))]

    @property
    def times(self) -> np.ndarray:
        """Each time once."""
        return self.stamps[np.append(True, self.stamps[1:] != self.stamps[:-1])]

    @property
    def days(self) -> set[int]:
        """The days of the month that have a step."""
        dates = self.stamps.astype("datetime64[D]")
        return set((dates - dates[0].astype("datetime64[M]") + 1).astype(int).tolist())

    def rivals(self) -> Iterator[list[Claim]]:
        """Group the claims by their time."""
        for _, own in itertools.groupby(zip(self.stamps.tolist(), self, strict=True), lambda pair: pair[0]):
            yield [claim for _, claim in own]

    def final_if_any(self) -> "Claims":
        """Drop each preliminary step whose time a final one has too."""
        if len(self.times) == len(self.stamps):
            return self
        kept = []
        for rivals in self.rivals():
            is_final = [len(rivals) == 1 or not field.is_preliminary(step) for field, step in rivals]
            kept += is_final if any(is_final) else [True] * len(rivals)
        return Claims(self.sources, self.owners[kept], self.steps[kept], self.stamps[kept])


def claims_by_month(fields: list[Field]) -> dict[int, Claims]:
    """Sort the steps of these fields by month. Every monthly mean is dated at the start of its month."""
    pieces = defaultdict(list)
    for field in fields:
        light = replace(field, times=field.times[:0])  # it travels with every month's task
        steps = np.flatnonzero(~np.isnat(field.times))
        times = field.times[steps].astype("datetime64[M]" if field.period is Period.MONTH else "datetime64[m]")
        own_months = months.from_times(times)
        for month in np.unique(own_months).tolist():
            inside = own_months == month
            pieces[month].append((light, steps[inside], times[inside].astype("datetime64[m]")))
    return {month: _joined(*zip(*own, strict=True)) for month, own in pieces.items()}


def _joined(fields: tuple[Field, ...], steps: tuple[np.ndarray, ...], times: tuple[np.ndarray, ...]) -> Claims:
    owners = np.repeat(np.arange(len(fields), dtype=np.int32), list(map(len, steps)))
    stamps = np.concatenate(times)
    order = stamps.argsort(kind="stable")
    return Claims(list(fields), owners[order], np.concatenate(steps)[order].astype(np.int32), stamps[order])
