"""The element types: their names in formulas, in NumPy and on the wire."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ._errors import ArgumentError
from ._proto import tilepool_pb2 as pb


@dataclass(frozen=True, slots=True)
class Dtype:
    name: str
    code: pb.Dtype
    numpy: np.dtype[Any]
    bits: int  # On the wire. NumPy gives a whole byte to the types under 8.

    @property
    def is_float(self) -> bool:
        return self.name.startswith(("f", "bf"))

    def wire_bytes(self, shape: Sequence[int]) -> int:
        return (math.prod(shape) * self.bits + 7) // 8


_ALL = [
    Dtype("f64", pb.DTYPE_F64, np.dtype("<f8"), 64),
    Dtype("f32", pb.DTYPE_F32, np.dtype("<f4"), 32),
    Dtype("f16", pb.DTYPE_F16, np.dtype("<f2"), 16),
    Dtype("bf16", pb.DTYPE_BF16, np.dtype(ml_dtypes.bfloat16), 16),
    Dtype("f8e4m3", pb.DTYPE_F8E4M3, np.dtype(ml_dtypes.float8_e4m3fn), 8),
    Dtype("f8e5m2", pb.DTYPE_F8E5M2, np.dtype(ml_dtypes.float8_e5m2), 8),
    Dtype("f8e8m0", pb.DTYPE_F8E8M0, np.dtype(ml_dtypes.float8_e8m0fnu), 8),
    Dtype("f4e2m1", pb.DTYPE_F4E2M1, np.dtype(ml_dtypes.float4_e2m1fn), 4),
    Dtype("i64", pb.DTYPE_I64, np.dtype("<i8"), 64),
    Dtype("i32", pb.DTYPE_I32, np.dtype("<i4"), 32),
    Dtype("i16", pb.DTYPE_I16, np.dtype("<i2"), 16),
    Dtype("i8", pb.DTYPE_I8, np.dtype("i1"), 8),
    Dtype("i4", pb.DTYPE_I4, np.dtype(ml_dtypes.int4), 4),
    Dtype("i2", pb.DTYPE_I2, np.dtype(ml_dtypes.int2), 2),
    Dtype("u32", pb.DTYPE_U32, np.dtype("<u4"), 32),
    Dtype("u16", pb.DTYPE_U16, np.dtype("<u2"), 16),
    Dtype("u8", pb.DTYPE_U8, np.dtype("u1"), 8),
    Dtype("u4", pb.DTYPE_U4, np.dtype(ml_dtypes.uint4), 4),
    Dtype("u2", pb.DTYPE_U2, np.dtype(ml_dtypes.uint2), 2),
    Dtype("bool", pb.DTYPE_BOOL, np.dtype(np.bool_), 8),
]
BY_CODE = {dtype.code: dtype for dtype in _ALL}
BY_NAME = {dtype.name: dtype for dtype in _ALL}
BY_NUMPY = {dtype.numpy: dtype for dtype in _ALL}


def lookup(dtype: Any, what: str = "the tensor") -> Dtype:
    """The type that a name from the formula language, or a NumPy dtype, stands for.

    The language's names come first: "i8" is 8 bits here, and 8 bytes to NumPy.
    """
    if isinstance(dtype, str) and dtype in BY_NAME:
        return BY_NAME[dtype]
    try:
        if dtype is not None:  # NumPy would take it for float64.
            dtype = np.dtype(dtype)
            return BY_NUMPY[dtype.newbyteorder("<") if dtype.byteorder == ">" else dtype]
    except (KeyError, TypeError, ValueError):
        pass
    raise ArgumentError(f"{what} has the unsupported dtype {dtype}; use one of {' '.join(BY_NAME)}")
