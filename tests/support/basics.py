"""Small things that many end-to-end tests use."""

import contextlib

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference

MIB = 1 << 20
MATMUL = "c[m, n] = sum(a[m, k] * b[k, n], k)"
ENDLESS_SUM = "total = sum(random(1, i), i=1125899906842624)"


def normal(*shape, dtype="f32", seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return np.asarray(values).astype(reference.DTYPES[dtype])


def integers(seed, dtype, *shape, low=-4, high=5):
    return np.random.default_rng(seed).integers(low, high, shape).astype(reference.DTYPES[dtype])


def sample(*shape, dtype):
    """Values of any type, spread over a good part of its range."""
    if dtype == "bool":
        return np.asarray(normal(*shape) > 0)
    values = np.asarray(normal(*shape, dtype="f64") * 3)
    if dtype in reference.INTEGERS:
        values = (values * 1e9).astype(np.int64)
    return reference.convert(values, dtype)


@contextlib.contextmanager
def fails(code, *words):
    """Expects a tp.Error with this code, whose message has all the words."""
    with pytest.raises(tp.Error) as caught:
        yield caught
    assert caught.value.code == code, str(caught.value)
    for word in words:
        assert word in str(caught.value)


def invalid(*words):
    return fails("INVALID_ARGUMENT", *words)


def assert_serves(pool):
    assert pool.run("y[i] = x[i] + 1", dict(x=np.float32([1, 2]))).tolist() == [2, 3]
