"""The settings of `ice seaice outlook`."""

import datetime
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ice.core import months
from ice.core.config.settings import Section, Years
from ice.sources.whole_months import last_day_of


def _last_day(value: Any) -> datetime.date:
    """Read a day with the year first. A month stands for its last day."""
    found = re.fullmatch(r"([12]\d{3})[-/.]?(0[1-9]|1[0-2]|[1-9](?!\d))(?:[-/.]?(\d\d?))?", str(value).strip())
    if not found:
        raise ValueError(f"write the day as 2020-05-31, not '{value}'")
    year, month = int(found[1]), int(found[2])
    return datetime.date(year, month, int(found[3])) if found[3] else last_day_of(months.number(year, month))


class Outlook(Section):
    """The forecast of September's extent that `ice seaice outlook` makes, and its backtest."""

    start: Annotated[datetime.date, BeforeValidator(_last_day)] | None = None
    """The last day of data to use, such as 2020-05-31. Default: the end of the data."""
    years: Years | None = None
    """The first and last September of the backtest. Default: the last twenty before the one that is forecast."""
    volume_delay: int = Field(10, ge=0, le=60)
    """The days after a month's end from which its PIOMAS volume counts as published."""
