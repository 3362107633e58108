"""The comparison must catch what it is there to catch."""

import numpy as np
import pytest

from .compare import assert_close, difference
from .reference import DTYPES


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16", "bf16", "f8e4m3"])
def test_nan_passes_only_against_nan(dtype):
    numbers = np.array([1, 2, 3], DTYPES[dtype])
    poisoned = np.array([1, np.nan, 3], DTYPES[dtype])
    assert "first at (1,)" in difference(poisoned, numbers)
    assert "first at (1,)" in difference(numbers, poisoned)
    assert difference(poisoned, poisoned) is None


def test_an_infinity_does_not_widen_the_tolerance():
    want = np.float32([np.inf, 1])
    assert difference(np.float32([np.inf, 2]), want)
    assert difference(np.float32([-np.inf, 1]), want)


def test_one_wrong_element_among_many_is_found():
    want = np.ones((300, 300), np.float32)
    got = want.copy()
    got[299, 7] = 1.001
    with pytest.raises(AssertionError, match=r"1 wrong, first at \(299, 7\)"):
        assert_close(got, want)


def test_rounding_passes():
    assert difference(np.float32([1.000001, 1e-7]), np.float32([1, 0])) is None


def test_integers_must_be_equal():
    assert difference(np.int64([2**62 + 1]), np.int64([2**62]))


def test_dtypes_and_shapes_must_be_equal():
    assert difference(np.zeros(3, np.float64), np.zeros(3, np.float32))
    assert difference(np.zeros((1, 3)), np.zeros(3))
