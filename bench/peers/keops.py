"""Sums over pairs of points in PyKeOps, which compiles a loop for each formula."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any
from unittest import mock

from ..arrays import Array

# With its default flags and its default sum in blocks, the loop is scalar, and much slower.
SETTINGS = dict(CXXFLAGS="-march=native -ffast-math", KEOPS_VERBOSE="0", PYKEOPS_VERBOSE="0")
SUM_SCHEME = "direct_sum"


@functools.cache
def _lazy_tensor() -> Any:
    """PyKeOps reads its settings as it loads. A GPU machine has the rows, but no PyKeOps."""
    with mock.patch.dict(os.environ, SETTINGS):
        from pykeops.numpy import LazyTensor  # type: ignore[import-not-found]
    return LazyTensor


def _offsets(x: Array, y: Array) -> Any:
    return _lazy_tensor()(y[None]) - _lazy_tensor()(x[:, None])


def _summed(terms: Any) -> Callable[[], Array]:
    """Everything that is symbolic is done here, outside the call."""
    call: Callable[[], Array] = terms.sum(axis=1, sum_scheme=SUM_SCHEME, call=False)
    return call


def gaussian_sums(x: Array, y: Array, weight: Array, *, gamma: float) -> Callable[[], Array]:
    kernel = (_offsets(x, y).sqnorm2() * -gamma).exp()
    return _summed(kernel * _lazy_tensor()(weight[None, :, None]))


def forces(x: Array, mass: Array, *, softening: float) -> Callable[[], Array]:
    offsets = _offsets(x, x)
    inverse = (offsets.sqnorm2() + softening).rsqrt()
    return _summed(offsets * (_lazy_tensor()(mass[None, :, None]) * inverse**3))
