"""Element types, the wide values that expressions compute in, and conversion between them."""

from __future__ import annotations

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from .errors import InvalidFormula

FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
}
INTEGERS = {
    "i64": np.int64,
    "i32": np.int32,
    "i16": np.int16,
    "i8": np.int8,
    "i4": ml_dtypes.int4,
    "i2": ml_dtypes.int2,
    "u32": np.uint32,
    "u16": np.uint16,
    "u8": np.uint8,
    "u4": ml_dtypes.uint4,
    "u2": ml_dtypes.uint2,
}
WIDE_INTEGERS = ("i32", "u32", "i64")
DTYPES = {**FLOATS, **INTEGERS, "bool": np.bool_}
DTYPE_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


@dataclass(frozen=True)
class Value:
    """A float64, int64 or bool array, and the stored float types that flowed into it."""

    data: np.ndarray
    floats: frozenset[str] = frozenset()
    exact: str | None = None  # set by a plain read or a cast, which keep their type
    large: np.ndarray | None = None  # of a number of 2^63 or more, which `data` wraps: it as floats
    wide: bool = False  # whether these are integers that an i32, u32 or i64 tensor flowed into

    @property
    def is_float(self) -> bool:
        return self.data.dtype.kind == "f"

    @property
    def unwrapped(self) -> np.ndarray:
        return self.number if self.large is None else self.large

    @property
    def number(self) -> np.ndarray:
        return self.data.astype(np.int64) if self.data.dtype == bool else self.data

    @property
    def dtype(self) -> str:
        if self.exact:
            return self.exact
        if self.data.dtype.kind != "f":
            return "bool" if self.data.dtype == bool else "i64"
        wide = self.floats & {"f64", "f32", "f16", "bf16"}
        if "f64" in wide:
            return "f64"
        return next(iter(wide)) if len(wide) == 1 else "f32"


def widen(array: np.ndarray) -> Value:
    name = DTYPE_NAMES.get(array.dtype.newbyteorder("="))
    if name is None:
        raise InvalidFormula(f"unsupported dtype {array.dtype}")
    if name in FLOATS:
        return Value(array.astype(np.float64), frozenset([name]), name)
    wide = name in WIDE_INTEGERS
    return Value(array.astype(bool if name == "bool" else np.int64), exact=name, wide=wide)


def convert(data: np.ndarray, name: str) -> np.ndarray:
    dtype = DTYPES[name]
    if name == "f8e8m0":
        size = np.clip(np.abs(data.astype(np.float64)), 2.0**-127, 2.0**127)
        data = size / (2 * np.frexp(size)[0])
    elif name in ("f8e4m3", "f8e5m2", "f4e2m1"):
        limit = float(ml_dtypes.finfo(dtype).max)
        data = np.clip(np.nan_to_num(data) if name == "f4e2m1" else data, -limit, limit)
    elif name in INTEGERS and data.dtype.kind == "f":
        info = ml_dtypes.iinfo(dtype)
        whole = np.trunc(np.nan_to_num(data))
        inside = np.where((whole > info.min) & (whole < info.max), whole, 0).astype(np.int64)
        data = np.where(whole >= info.max, info.max, np.where(whole <= info.min, info.min, inside))
    return np.asarray(data).astype(dtype)
