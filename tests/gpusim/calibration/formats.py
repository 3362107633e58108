"""Triton's element types, with only NumPy."""

import numpy as np

NATIVE = {"fp32": np.float32, "fp16": np.float16, "i32": np.int32, "i8": np.int8, "u8": np.uint8}
FRACTION_BITS = {"bf16": 7, "fp8e4nv": 3, "fp8e5": 2}


def rounded(values, kind):
    """To the nearest value of the type. Of the types that NumPy lacks, only normal numbers."""
    if kind in NATIVE:
        return np.asarray(values).astype(NATIVE[kind])
    fraction, exponent = np.frexp(values)
    bits = FRACTION_BITS[kind] + 1
    return np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits).astype(np.float32)


def encode(values, kind):
    """An array with the bits that a kernel sees."""
    values = rounded(values, kind)
    if kind == "bf16":
        return (values.view(np.uint32) >> 16).astype(np.uint16)
    if kind == "fp8e5":
        return (values.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8)
    if kind == "fp8e4nv":
        half = (values / 256).astype(np.float16).view(np.uint16)
        return (half >> 8 & 0x80 | half >> 7 & 0x7F).astype(np.uint8)
    return values


def decode(array, kind):
    """Of the types that the kernels write."""
    return (array.astype(np.uint32) << 16).view(np.float32) if kind == "bf16" else array
