import numpy as np
import pytest

from ice.core.errors import InputError
from ice.sources.io.overlap import choose

FIELD = np.linspace(230, 300, 12)
VALUES = {"a": FIELD, "packed": np.round(FIELD, 3), "warmer": FIELD + 0.1, "empty": FIELD * np.nan}


def chosen(*names, rank=None):
    return choose(names, "tas in 2010-06", VALUES.__getitem__, str, rank)


def test_equal_values_count_once_and_no_values_give_way():
    assert chosen("empty", "a", "packed") == "a"


def test_a_stated_rule_decides_without_reading():
    assert chosen("a", "unread", rank=len) == "unread"


def test_different_values_are_refused_with_both_names():
    with pytest.raises(InputError, match="a: holds tas in 2010-06, and warmer holds different values"):
        chosen("a", "packed", "warmer")
