"""What a target measures, as told by the name of its column."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ice.core.errors import InputError

TOTAL = "total"  # the region that is the sum of all others
_WHOLE_ICE_SHEET = {"", TOTAL, "all", "gris", "greenland", "sum", "whole"}
MASS_LOSS, MASS_BALANCE, SURFACE_MASS_BALANCE = "mass loss", "mass balance", "surface mass balance"

# The short names are MAR's, RACMO's and those of Mankoff et al. (2021).
_SPELLINGS = {
    SURFACE_MASS_BALANCE: r"smb(_?rec|corr)?|surface mass balance",
    MASS_LOSS: r"mass ?loss",
    MASS_BALANCE: r"t?mb|mass balance",
    "runoff": r"ru(corr)?|run ?off(corr)?",
    "melt": r"me(corr)?|(snow)?melt(corr)?",
}
_OTHER_UNITS = {"mm", "cm", "m", "mmwe", "mwe", "mmsle", "sle", "kg", "mt", "km2", "km3", "m3", "sv"}
_OWN_UNITS = re.compile(r" (in )?gt(yr|a)?\b.*")


class Target(NamedTuple):
    """One series to learn: a quantity, in one region or, if `region` is empty, in the only one."""

    quantity: str
    region: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    @property
    def is_whole(self) -> bool:
        """Whether the region's name says that it is the whole ice sheet."""
        return self.region.casefold() in _WHOLE_ICE_SHEET

    def label(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the column `quantity` and, if there is one, `region`."""
        return table.assign(**{name: value for name, value in self._asdict().items() if value})


@dataclass(frozen=True)
class Quantity:
    """A quantity in Gt/yr."""

    words: str  # as a reader would say it
    kind: str | None  # one of those that ice knows

    @classmethod
    def named(cls, column: str, where: object = "the target") -> "Quantity":
        """Read a column's name, such as `runoff_gt`. A name that states another unit is refused."""
        spaced = re.sub(r"[\W_]+", " ", column.lower()).strip()
        words = _OWN_UNITS.sub("", spaced)
        if words == spaced and (units := _OTHER_UNITS.intersection(words.split())):
            fault = f"the name '{column}' says that the values are in {min(units)}, and ice works in Gt/yr"
            raise InputError(where, fault, "Convert them (1 mm of sea level is 362.5 Gt), and rename the column")
        for kind, pattern in _SPELLINGS.items():
            if re.fullmatch(pattern, words):
                return cls(kind, kind)
        kinds = (kind for kind, pattern in _SPELLINGS.items() if re.search(rf"\b({pattern})\b", words))
        return cls(words or column, next(kinds, None))

    def could_be(self, other: "Quantity") -> bool:
        """Say whether two tables may hold the same quantity. A name such as `value` could be anything."""
        return self.kind == other.kind or None in (self.kind, other.kind)
