"""The years that train, validate and test a forecaster, and how they slide forward for a refit."""

import itertools
from typing import Self

from pydantic import Field, model_validator

from ice.core import months
from ice.core.config.settings import Section, Years


class Split(Section):
    """First and last years, inclusive, by target month."""

    train: Years = Field(examples=[[1979, 2004]])
    """Networks are scaled and trained on these years."""
    validation: Years = Field(examples=[[2005, 2012]])
    """These stop the training, calibrate the probabilities and intervals, and rank the variants."""
    test: Years = Field(examples=[[2013, 2016]])
    """These are scored, each by a fit that has not seen it."""
    refit: int | None = Field(None, ge=1)
    """Slide the split forward and fit again after this many test years. Default: one fit for all of them."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for (first, early), (second, late) in itertools.pairwise(self.periods.items()):
            if early[1] >= late[0]:
                fault = "overlaps" if early[0] <= late[1] else "comes after"
                raise ValueError(
                    f"{first} {list(early)} {fault} {second} {list(late)}, "
                    "but train, validation and test must follow one another and share no year"
                )
        return self

    @property
    def periods(self) -> dict[str, tuple[int, int]]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @property
    def before_test(self) -> int:
        """The last month before the test years, which is the first cut-off."""
        return months.number(self.test[0] - 1, 12)

    def cutoffs(self, last: int) -> list[int]:
        """List the last month of each fit that hindcasts the test years of a record that ends with month `last`."""
        if self.refit is None:
            return [self.before_test]
        return list(range(self.before_test, min(last, months.number(self.test[1], 12)), 12 * self.refit))

    def slid(self, cutoff: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """Give the training and validation years of a fit that ends with month `cutoff`.

        Training keeps its first year. The first fit has the years as given, and any other validates up to its cut-off.
        """
        if cutoff == self.before_test:
            return self.train, self.validation
        shift = (cutoff + 1) // 12 - 1 - self.validation[1]
        return (self.train[0], self.train[1] + shift), (self.validation[0] + shift, cutoff // 12)
