"""Decide between sources that claim the same time step. The order of their paths never decides."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ice.core.errors import InputError

Claim = TypeVar("Claim")

# Copies of one field differ by this much after packing to 16 bits, or after a change of units in 32 bits.
SHARE_OF_RANGE, SHARE_OF_VALUE = 1e-4, 1e-6


def choose(
    claims: Sequence[Claim],
    what: str,
    read: Callable[[Claim], np.ndarray],
    name: Callable[[Claim], object],
    rank: Callable[[Claim], Any] | None = None,
    remedy: str = "Keep the right one, and move the other out of the folder",
) -> Claim:
    """Return the claim that stands for `what`, such as "tas in 2010-06".

    `rank` is the reader's stated rule, such as final over preliminary: only the highest claims are considered.
    One claim is returned unread. Several are read and compared: one that is all NaN gives way, equal ones count once,
    and different ones are refused under the `name` of both.
    """
    if rank is not None:
        highest = max(map(rank, claims))
        claims = [claim for claim in claims if rank(claim) == highest]
    if len(claims) == 1:
        return claims[0]
    contents = ((claim, read(claim)) for claim in claims)
    with_values = (content for content in contents if not np.isnan(content[1]).all())
    chosen, values = next(with_values, (claims[0], np.empty(0)))
    for other, other_values in with_values:
        if same_values(values, other_values):
            continue
        if name(other) == name(chosen):
            raise InputError(name(chosen), f"holds {what} twice, with different values", "Keep the right step")
        raise InputError(name(chosen), f"holds {what}, and {name(other)} holds different values for it", remedy)
    return chosen


def same_values(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two arrays are copies of one field, apart from rounding. They must be NaN in the same places."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    if first.shape != second.shape:
        return False
    known = first[np.isfinite(first)]
    tolerance = SHARE_OF_RANGE * np.ptp(known) if known.size else 0.0
    return np.allclose(first, second, rtol=SHARE_OF_VALUE, atol=tolerance, equal_nan=True)
