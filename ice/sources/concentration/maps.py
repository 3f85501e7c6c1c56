"""One concentration map in the form that every reader gives, and the products' storage codes."""

import datetime
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import Hemisphere
from ice.sources.concentration import products
from ice.sources.concentration.placement import Placement

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_]?(0[1-9]|1[0-2])[-_]?([0-3]\d)?(?:\d{4})?(?!\d)")
_SENSOR = re.compile(r"_([fn]\d\d|am[2e])_")
_NEAR_REAL_TIME = re.compile(r"nrt|icdr|nsidc.?0081|near.real.time|interim", re.IGNORECASE)


@dataclass(frozen=True)
class IceMap:
    """Arrays over (y, x). `siconc` is in percent, and NaN on land, in the pole hole and where missing."""

    siconc: np.ndarray
    land: np.ndarray
    pole_hole: np.ndarray

    @property
    def missing_share(self) -> float:
        """The share of the water outside the pole hole that has no value."""
        expected = ~self.land & ~self.pole_hole
        return float(np.isnan(self.siconc[expected]).mean()) if expected.any() else 1.0


@dataclass(frozen=True, eq=False)
class Observation:
    """Says where a day's or a month's map is, and reads it when asked. It can be sent to another process."""

    path: Path
    dataset: str  # such as G02202
    version: tuple[int, int, int] | None
    month: int
    day: int | None  # None for a monthly mean
    read: Callable[[], IceMap]
    _: KW_ONLY
    placement: Placement
    sensor: str = ""  # where each has a file of its own
    averaged_days: range | None = None  # of a monthly mean, where its file says which they are
    stamp: datetime.date | None = None  # of a user's file with one map, which may be a day's or a month's
    generated: bool = False

    @property
    def hemisphere(self) -> Hemisphere:
        return self.placement.hemisphere

    @property
    def x(self) -> np.ndarray:
        return self.placement.x

    @property
    def y(self) -> np.ndarray:
        return self.placement.y

    @property
    def product(self) -> str:
        """The data set's name with its version."""
        return products.named(self.dataset, self.version)

    @property
    def final(self) -> bool:
        return products.is_final(self.dataset)

    @property
    def date(self) -> str:
        return months.label(self.month) + ("" if self.day is None else f"-{self.day:02d}")


@dataclass(frozen=True)
class Codes:
    """How a product stores a map. Only a value from 0 to `full` is a concentration, so no flag can become ice."""

    full: int
    land: tuple[int, ...]
    pole_hole: int
    hole_is_missing: bool = False  # one code stands for both

    @property
    def flags(self) -> tuple[int, ...]:
        """Every code above `full`. Products that store a byte a cell use 251 to 255."""
        return (*self.land, self.pole_hole) if self.full > 250 else (251, 252, 253, 254, 255)

    def decode(self, stored: np.ndarray, placement: Placement) -> IceMap:
        codes = np.rint(stored) if stored.dtype.kind == "f" else stored
        siconc = np.where((codes >= 0) & (codes <= self.full), stored * (100 / self.full), np.nan).clip(0, 100)
        pole_hole = codes == self.pole_hole
        return IceMap(
            siconc.astype(np.float32),
            np.isin(codes, self.land),
            placement.pole_hole_in(pole_hole) if self.hole_is_missing else pole_hole,
        )


NASA_TEAM = Codes(250, (253, 254), 251)
BOOTSTRAP = Codes(1000, (1200,), 1100, hole_is_missing=True)
CDR = Codes(100, (252, 253, 254), 251)  # it masks lakes
INDEX = Codes(1000, (2530, 2540), 2510)


def mean_map(maps: list[IceMap]) -> IceMap:
    """Average some maps. A cell has a mean if at least half of them have a value there."""
    values = np.stack([one.siconc for one in maps])
    count, land = (~np.isnan(values)).sum(axis=0), np.any([one.land for one in maps], axis=0)
    known = (2 * count >= len(maps)) & ~land
    siconc = np.where(known, np.nansum(values, axis=0, dtype=float) / count.clip(1), np.nan).astype(np.float32)
    return IceMap(siconc, land, np.any([one.pole_hole for one in maps], axis=0) & ~known & ~land)


def dates_in(name: str) -> list[tuple[int, int | None]]:
    """Find every date in a file's name, as a month and, if it has one, a day."""
    return [
        (months.number(int(year), int(month)), int(day) if day else None) for year, month, day in _DATE.findall(name)
    ]


def date_in(path: Path, *more_names: str) -> tuple[int, int | None]:
    """Find the month and, for a daily file, the day, in the first name that has them."""
    for name in (path.name, *more_names):
        for month, day in dates_in(name):
            if day is not None and not 1 <= day <= months.last_day(month).day:
                raise InputError(path, "has an impossible date in its name", "Keep the name that it was issued under")
            return month, day
    raise InputError(path, "has no date in its name or header", "Keep the name that it was issued under")


def sensor_in(*names: str) -> str:
    """The satellite that the first of these file names gives, such as `f17`."""
    found = _SENSOR.search(" ".join(names).lower())
    return found[1] if found else ""


def says_near_real_time(*names: str) -> bool:
    return bool(_NEAR_REAL_TIME.search(" ".join(names)))


def check_not_a_page(start: bytes, path: Path) -> None:
    if re.search(rb"<(!doctype|html)", start, re.IGNORECASE):
        raise InputError(path, "is a web page, not data", "The download failed: log in and fetch it again")
