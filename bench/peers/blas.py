"""Matrix products through BLAS-style calls. Either operand may be a transposed view."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_float, c_int64, c_void_p

from ..arrays import Array
from . import onednn
from .libraries import library


def _blas_operand(matrix: Array) -> tuple[bool, c_void_p, int]:
    """Whether it is transposed, its address, and its leading dimension."""
    transposed = not matrix.flags.c_contiguous
    return transposed, c_void_p(matrix.ctypes.data), matrix.shape[0 if transposed else 1]


def openblas(a: Array, b: Array, c: Array) -> Callable[[], object]:
    row_major, plain = 101, 111
    (flip_a, *at_a), (flip_b, *at_b), (_, *at_c) = map(_blas_operand, (a, b, c))
    shape = (*c.shape, a.shape[1])
    gemm = library("libopenblas.so.0").cblas_sgemm
    return lambda: gemm(
        row_major,
        plain + flip_a,
        plain + flip_b,
        *shape,
        c_float(1),
        *at_a,
        *at_b,
        c_float(0),
        *at_c,
    )


def onednn_gemm(a: Array, b: Array, c: Array) -> Callable[[], object]:
    """oneDNN's BLAS-style entry, which has other kernels than its matmul primitive."""
    (flip_a, at_a, lead_a), (flip_b, at_b, lead_b), (_, at_c, lead_c) = map(
        _blas_operand, (a, b, c)
    )
    flips = [ctypes.c_char(b"T" if flip else b"N") for flip in (flip_a, flip_b)]
    shape = [c_int64(size) for size in (*c.shape, a.shape[1])]
    operands = (at_a, c_int64(lead_a), at_b, c_int64(lead_b))
    return lambda: onednn.call(
        "sgemm", *flips, *shape, c_float(1), *operands, c_float(0), at_c, c_int64(lead_c)
    )
