"""The forecasts of extent that the field compares with: the linear trend, alone and with a damped anomaly."""

import numpy as np

from ice.seaice.outlook.cases import FEWEST_YEARS, Cases, Persistence
from ice.seaice.outlook.regression import Estimate


def trend(cases: Cases) -> Estimate | None:
    """Extend the least-squares line through the target month's earlier years."""
    if len(cases.observed) < FEWEST_YEARS:
        return None
    return Estimate(float(_line(cases.years, cases.observed)[-1]), {})


def damped_anomaly(cases: Cases) -> Estimate | None:
    """Add to the trend the last whole month's anomaly from its own trend, times their least-squares slope."""
    return _trend_and_anomaly(cases, cases.monthly_extent(), by_correlation=False)


def damped_anomaly_daily(cases: Cases) -> Estimate | None:
    """Add to the trend the last day's anomaly from its own trend, times their correlation.

    That comes nearest to the damped persistence of Bushuk et al. (2024). Where the least-squares slope is smaller,
    as in a sea that melts out, it takes the correlation's place.
    """
    return _trend_and_anomaly(cases, cases.daily_extent(), by_correlation=True)


def _trend_and_anomaly(cases: Cases, persistence: Persistence | None, by_correlation: bool) -> Estimate | None:
    if not persistence:
        return None
    start = persistence.extent
    kept = ~np.isnan(start.values)
    years, extent, observed = cases.years[kept], start.values[kept], cases.observed[kept[:-1]]
    line = _line(years, observed)
    anomaly = extent - _line(years, extent[:-1])
    earlier, later = anomaly[:-1], observed - line[:-1]
    size = np.linalg.norm(earlier)
    other_size = max(size, np.linalg.norm(later)) if by_correlation else size
    share = earlier @ later / (size * other_size + 1e-12)
    return Estimate(float(line[-1] + share * anomaly[-1]), {start.name: start.last_day})


def _line(years: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """The line through the `earlier` values, in their years and in the last of `years`."""
    return np.polyval(np.polyfit(years[:-1], earlier, 1), years)
