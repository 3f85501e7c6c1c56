"""The settings of `ice seaice outlook`."""

from pydantic import Field

from ice.core.config.settings import LastDay, Section, Years


class Outlook(Section):
    """The forecast of September's extent that `ice seaice outlook` makes, and its backtest."""

    start: LastDay | None = None
    """The last day of data to use, such as 2020-05-31. Default: the end of the data."""
    years: Years | None = None
    """The first and last September of the backtest. Default: the last twenty before the one that is forecast."""
    volume_delay: int = Field(10, ge=0, le=60)
    """The days after a month's end from which its PIOMAS volume counts as published."""
