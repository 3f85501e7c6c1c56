"""Several fits that differ only in their seed, as one forecaster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import xarray as xr

from ice.seaice.models.forecaster import Forecaster, Prediction
from ice.seaice.record import Record
from ice.seaice.verification.validation import mean_of_members


class Ensemble(Forecaster):
    """Forecasts its members' mean. Its interval comes from the errors of that mean on the validation years."""

    def __init__(self, members: Sequence[Forecaster]) -> None:
        first = members[0]
        super().__init__(first.recipe, _with_mean_errors([member.fitted for member in members]))
        self.members = members
        self.window, self.uses_recent_mean = first.window, first.uses_recent_mean
        self.uses_past_extent = first.uses_past_extent

    @property
    def seeds(self) -> list[int]:
        return [seed for member in self.members for seed in member.seeds]

    def lacks(self, record: Record, start: int) -> list[int]:
        return self.members[0].lacks(record, start)

    def predict(self, past: Record) -> Prediction:
        return next(self.predictions(past, [past.last]))

    def predictions(self, record: Record, starts: list[int]) -> Iterator[Prediction]:
        streams = [member.predictions(record, starts) for member in self.members]
        for start, predictions in zip(starts, zip(*streams, strict=True), strict=True):
            stated = [
                replace(said, extent=member.extents(said, record, start)["extent"])
                for member, said in zip(self.members, predictions, strict=True)
            ]
            yield self.members[0].combine(stated)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for member in self.members:
            member.save(folder / f"seed{member.recipe.training.seed}")


def _with_mean_errors(fitted: Sequence[xr.Dataset]) -> xr.Dataset:
    return fitted[0].assign(mean_of_members(fitted))
