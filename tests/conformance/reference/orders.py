"""Scans and sorts, along the last dimension of arrays that have one shape."""

from __future__ import annotations

import numpy as np


def limits(x: np.ndarray) -> tuple[float, float]:
    """What `max` and `min` give for no terms."""
    return (-np.inf, np.inf) if x.dtype.kind == "f" else (-(2**63), 2**63 - 1)


def scan(name: str, x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    low, high = limits(x)
    function, identity = {
        "cumsum": (np.add, 0),
        "cumprod": (np.multiply, 1),
        "cummax": (np.maximum, low),
        "cummin": (np.minimum, high),
        "logcumsumexp": (np.logaddexp, low),
    }[name]
    return function.accumulate(np.where(kept, x, identity), axis=-1)


def recurrence(a: np.ndarray, b: np.ndarray, kept: np.ndarray) -> np.ndarray:
    states = np.zeros(b.shape, b.dtype)
    state = np.zeros(b.shape[:-1], b.dtype)
    for t in range(b.shape[-1]):
        scaled = a[..., t] * state
        scaled = np.where(np.isnan(scaled) & ~np.isnan(a[..., t] + state), 0, scaled)
        states[..., t] = state = np.where(kept[..., t], scaled + b[..., t], state)
    return states


def order(x: np.ndarray, kept: np.ndarray, descending: bool) -> np.ndarray:
    """The coordinates of the terms in their order, and then -1 for each that is left out."""
    is_nan = x != x
    keys = np.where(is_nan, 0, x)
    if descending:
        keys, is_nan = -keys if x.dtype.kind == "f" else ~keys, ~is_nan
    coordinates = np.lexsort((keys, is_nan, ~kept), axis=-1)
    return np.where(np.take_along_axis(kept, coordinates, -1), coordinates, -1)


def pick(rows: np.ndarray, at: np.ndarray, otherwise: float) -> np.ndarray:
    """Each row's elements `at`, or `otherwise` where it has none such."""
    padded = np.concatenate([rows, np.full((*rows.shape[:-1], 1), otherwise, rows.dtype)], -1)
    return np.take_along_axis(padded, np.where((at >= 0) & (at < rows.shape[-1]), at, -1), -1)
