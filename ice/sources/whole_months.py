"""Decide whether the days that a satellite observed can stand for their month."""

from collections.abc import Collection

from ice.core import months

FEWEST_DAYS = 20  # NSIDC's rule for a monthly mean
FEWEST_SMMR_DAYS = 10  # that sensor ran every second day
LAST_SMMR_MONTH = months.number(1987, 8)
MOST_DAYS_OFF_AN_END = 3  # in June, each moves the mean extent by about 0.03 million km²


def has_enough_days(month: int, days: Collection[int]) -> bool:
    """Whether there are enough days of the month to take a mean of them."""
    return len(days) >= (FEWEST_SMMR_DAYS if month <= LAST_SMMR_MONTH else FEWEST_DAYS)


def is_whole(month: int, days: Collection[int], ends_record: bool) -> bool:
    """Whether the mean of these days is the month's: there are enough, and they reach both of its ends.

    A few days may be lost at an end. But the month that ends the record must have its very last day, since
    the days that it lacks may be yet to come.
    """
    if not has_enough_days(month, days):
        return False
    lacking_at_start = min(days) - 1
    lacking_at_end = months.last_day(month).day - max(days)
    if ends_record and lacking_at_end > (1 if month <= LAST_SMMR_MONTH else 0):
        return False
    return max(lacking_at_start, lacking_at_end) <= MOST_DAYS_OFF_AN_END
