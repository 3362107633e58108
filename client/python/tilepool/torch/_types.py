"""PyTorch's dtypes as the server's, and CPU tensors as the arrays that travel."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _dtypes

Array = NDArray[Any]

# What formulas compute with. PyTorch's 8-bit floats overflow to NaN or infinity, where ours
# saturate, so they are stored as bits, like complex numbers, and their operators fall back.
NAMES: dict[torch.dtype, str] = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint32: "u32",
    torch.uint16: "u16",
    torch.uint8: "u8",
    torch.bool: "bool",
}
BY_NUMPY = {_dtypes.BY_NAME[name].numpy: dtype for dtype, name in NAMES.items()}


class Unsupported(Exception):
    """No formula covers this call, for the reason given. It then runs on the client."""


def name_of(dtype: torch.dtype) -> str:
    if dtype not in NAMES:
        raise Unsupported(f"the server does not compute with {dtype}")
    return NAMES[dtype]


def numpy_type(dtype: torch.dtype) -> np.dtype[Any]:
    return _dtypes.BY_NAME[name_of(dtype)].numpy


def bytes_of(array: Array) -> torch.Tensor:
    """Shares the memory of a contiguous array."""
    return torch.from_numpy(array.reshape(-1).view(np.uint8))


def array_of(dense: torch.Tensor) -> Array:
    """Shares the memory of a contiguous CPU tensor. One of another dtype than ours gives bytes."""
    raw: Array = dense.reshape(-1).as_strided((dense.numel(),), (1,)).view(torch.uint8).numpy()
    if dense.dtype not in NAMES:
        return raw
    return raw.view(numpy_type(dense.dtype)).reshape([size for size in dense.shape if size != 1])
