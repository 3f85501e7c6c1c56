"""The two runs that these tests alter, and what their summers are."""

import numpy as np

from ice.core.runs import Run

PAST, FUTURE = Run("M", "historical", "r1i1p1f1"), Run("M", "ssp585", "r1i1p1f1")
SPANS = {PAST: "197501-201412", FUTURE: "201501-210012"}
BASELINE = 1979, 1998


def summers_of(data):
    by_month = data.tas.values.astype(float).reshape(-1, 12, data.lat.size * data.lon.size)
    return np.average(by_month[:, 5:8], axis=1, weights=[30, 31, 31])


def name_of(run, table="Amon", span=None):
    return f"tas_{table}_{'_'.join(run)}_gn_{span or SPANS[run]}.nc"


def warmer(data, by=1):
    return data.assign(tas=data.tas.copy(data=data.tas.values + by))
