"""Arrays as the peers like them."""

from __future__ import annotations

import math
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]
DTYPES = {"f32": np.dtype(np.float32), "bf16": np.dtype(ml_dtypes.bfloat16)}


def aligned(shape: tuple[int, ...], dtype: str = "f32") -> Array:
    """Zeros, from a cache line's boundary on."""
    size = math.prod(shape) * DTYPES[dtype].itemsize
    raw = np.zeros(size + 64, np.uint8)
    start: int = -raw.ctypes.data % 64
    return np.ndarray(shape, DTYPES[dtype], raw, start)


def normal(seed: int, shape: tuple[int, ...], dtype: str = "f32") -> Array:
    array = aligned(shape, dtype)
    array[...] = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return array


def as_torch(array: Array) -> torch.Tensor:
    if array.dtype == np.float32:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
