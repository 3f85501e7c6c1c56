"""Name the concentration products, and say which of them may be joined into one record."""

import re
from collections.abc import Iterable

# Each pattern matches the names of products that their makers have intercalibrated.
_FAMILIES = (
    # The NASA Team record, its near-real-time stream, and the AMSR2 product that continues it in the Sea Ice Index.
    r"NSIDC-00(51|81)( v[12](\.\d+)?)?|NSIDC-0803( v[12](\.\d+)?)?",
    r"G02135 v[34](\.\d+)?",
    # Each version of the NOAA/NSIDC climate record has a near-real-time stream of its own.
    r"G02202 v4|G10016 v2",
    r"G02202 v5|G10016 v3",
    r"G02202 v6|G10016 v4",
    # So has each version of OSI SAF's.
    r"OSI-4(50|30)\S* v2(\.\d+)?",
    r"OSI-4(50|30|38)\S* v3(\.\d+)?",
)
_NEAR_REAL_TIME = r"NSIDC-0081|G10016|OSI-43[08]"
_VERSION = re.compile(r"(?:^(?=[\d.]+$)|(?<![a-z])v)(\d{1,2})(?:[.p](\d))?(?:r(\d\d))?(?!\d)", re.IGNORECASE)


def version_in(*texts: str) -> tuple[int, int, int] | None:
    """Find the major version, minor version and revision in the first text that has them, such as `v06r00`."""
    for text in texts:
        if found := _VERSION.search(text):
            return int(found[1]), int(found[2] or 0), int(found[3] or 0)
    return None


def named(product: str, version: tuple[int, int, int] | None) -> str:
    """Give a product's name with its version, as in `G02202 v6` or `NSIDC-0051 v1.1`. A revision is no new version."""
    if version is None:
        return product
    major, minor, _ = version
    return f"{product} v{major}.{minor}" if minor else f"{product} v{major}"


def are_intercalibrated(one: str, other: str) -> bool:
    """Whether two names are of one product, or of two that are known to continue each other."""
    return one == other or any(re.fullmatch(family, one) and re.fullmatch(family, other) for family in _FAMILIES)


def precedence(product: str) -> int:
    """Rank a product among those that continue each other. Where two have the same day, the lower rank wins."""
    if not is_final(product):
        return 2
    return 1 if product.startswith("NSIDC-0803") else 0


def is_final(product: str) -> bool:
    """Whether a product is a finished record, and not a near-real-time stream."""
    return not re.match(_NEAR_REAL_TIME, product)


def leading(products: Iterable[str]) -> str:
    """The one product that names a record of several: the final one, in its latest version."""
    return min(sorted(products, reverse=True), key=precedence)
