"""Matrix products by oneDNN, OpenBLAS and PyTorch, each called in this process.

A peer takes a and b, either of which may be a transposed view, and the array that the product goes
to. It does its set-up, and returns the call to time.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Matrix = NDArray[Any]
Peer = Callable[[Matrix, Matrix, Matrix], Callable[[], object]]


@functools.cache
def library(name: str) -> ctypes.CDLL:
    # PyTorch brings its own copies of these symbols, which must not stand in for the library's.
    return ctypes.CDLL(str(Path(sys.prefix, "lib", name)), os.RTLD_LOCAL | os.RTLD_DEEPBIND)


def as_torch(array: Matrix) -> torch.Tensor:
    if array.dtype == np.float32:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)


def pytorch(a: Matrix, b: Matrix, c: Matrix) -> Callable[[], object]:
    return functools.partial(torch.mm, as_torch(a), as_torch(b), out=as_torch(c))


def _blas_operand(matrix: Matrix) -> tuple[bool, c_void_p, int]:
    """Whether it is transposed, its address, and its leading dimension."""
    transposed = not matrix.flags.c_contiguous
    return transposed, c_void_p(matrix.ctypes.data), matrix.shape[0 if transposed else 1]


def openblas(a: Matrix, b: Matrix, c: Matrix) -> Callable[[], object]:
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


class _Binding(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def _dnnl(function: str, *arguments: object) -> None:
    if status := getattr(library("libdnnl.so.3"), f"dnnl_{function}")(*arguments):
        raise RuntimeError(f"dnnl_{function} failed with status {status}")


def dnnl_create(function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    _dnnl(function, byref(handle), *arguments)
    return handle


def onednn_primitive(
    a: Matrix, b: Matrix, c: Matrix, choose: Callable[..., c_void_p]
) -> Callable[[], None]:
    """A call of the primitive that `choose` describes, given the engine and the three layouts."""
    cpu, in_order, bf16, f32 = 1, 1, 2, 3
    source, weights, destination = 1, 33, 17
    engine = dnnl_create("engine_create", cpu, ctypes.c_size_t(0))
    stream = dnnl_create("stream_create", engine, in_order)
    layouts, bindings = [], (_Binding * 3)()
    for i, (role, matrix) in enumerate([(source, a), (weights, b), (destination, c)]):
        shape = (c_int64 * 12)(*matrix.shape)
        strides = (c_int64 * 12)(*(stride // matrix.itemsize for stride in matrix.strides))
        dtype = f32 if matrix.dtype == np.float32 else bf16
        layouts.append(
            dnnl_create("memory_desc_create_with_strides", matrix.ndim, shape, dtype, strides)
        )
        memory = dnnl_create("memory_create", layouts[i], engine, c_void_p(matrix.ctypes.data))
        bindings[i] = _Binding(role, memory)
    primitive = dnnl_create("primitive_create", choose(engine, *layouts))

    def execute() -> None:
        _dnnl("primitive_execute", primitive, stream, 3, bindings)
        _dnnl("stream_wait", stream)

    return execute


def onednn(a: Matrix, b: Matrix, c: Matrix) -> Callable[[], object]:
    """Its matmul primitive, on the operands as they lie."""
    return onednn_primitive(
        a,
        b,
        c,
        lambda engine, source, weights, destination: dnnl_create(
            "matmul_primitive_desc_create", engine, source, weights, None, destination, None
        ),
    )


def onednn_gemm(a: Matrix, b: Matrix, c: Matrix) -> Callable[[], object]:
    """Its BLAS-style entry, which has other kernels."""
    (flip_a, at_a, lead_a), (flip_b, at_b, lead_b), (_, at_c, lead_c) = map(
        _blas_operand, (a, b, c)
    )
    flips = [ctypes.c_char(b"T" if flip else b"N") for flip in (flip_a, flip_b)]
    shape = [c_int64(size) for size in (*c.shape, a.shape[1])]
    operands = (at_a, c_int64(lead_a), at_b, c_int64(lead_b))
    return lambda: _dnnl(
        "sgemm", *flips, *shape, c_float(1), *operands, c_float(0), at_c, c_int64(lead_c)
    )


# OpenBLAS has no product with a bf16 result here.
PEERS: dict[str, dict[str, Peer]] = {
    "f32": {
        "oneDNN": onednn,
        "oneDNN sgemm": onednn_gemm,
        "OpenBLAS": openblas,
        "PyTorch": pytorch,
    },
    "bf16": {"oneDNN": onednn, "PyTorch": pytorch},
}
