"""Arrays as the peers like them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
DTYPES = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8e8m0": np.dtype(ml_dtypes.float8_e8m0fnu),
    "f4e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
    "i64": np.dtype(np.int64),
    "i32": np.dtype(np.int32),
    "i8": np.dtype(np.int8),
    "u8": np.dtype(np.uint8),
    "u4": np.dtype(ml_dtypes.uint4),
}
NIBBLES = (DTYPES["u4"], DTYPES["f4e2m1"])


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros, from a cache line's boundary on."""
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    start: int = -raw.ctypes.data % 64
    return np.ndarray(shape, dtype, raw, start)


@dataclass(frozen=True)
class Description:
    """Of an array. Without `values`, floats are normal, and integers take any value."""

    shape: tuple[int, ...]
    dtype: str = "f32"
    values: Callable[[], Array] | None = None

    def make(self, seed: int) -> Array:
        array, random = aligned(self.shape, DTYPES[self.dtype]), np.random.default_rng(seed)
        if self.values:
            array[...] = self.values()
        elif self.dtype[0] in "iu":
            array[...] = random.integers(0, 256, self.shape, np.uint8).astype(array.dtype)
        else:
            array[...] = random.standard_normal(self.shape, np.float32)
        return array


def stored_bytes(array: Array) -> int:
    return array.size // 2 if array.dtype in NIBBLES else array.nbytes


def as_torch(array: Array) -> torch.Tensor:
    """The same memory, but for 4-bit codes, which are packed two to a byte as on the server."""
    if array.dtype in NIBBLES:
        codes = array.view(np.uint8) & 15
        return torch.from_numpy(codes[..., ::2] | codes[..., 1::2] << 4)
    if array.dtype in (DTYPES["bf16"], DTYPES["f8e4m3"], DTYPES["f8e8m0"]):
        bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
        return bits.view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array)
