"""oneDNN's primitives, through its C interface. The numbers are those of dnnl_types.h.

Each takes arrays, the last of which is the result. It sets up, and returns the call to time.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Mapping
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p

import numpy as np

from ..arrays import Array
from .libraries import library

Call = Callable[[], None]
Dimensions = c_int64 * 12

CPU, IN_ORDER, INFERENCE, UNIMPLEMENTED = 1, 1, 96, 3
SOURCE, DESTINATION, WEIGHTS, SCALE, SHIFT = 1, 17, 33, 51, 52


def call(function: str, *arguments: object) -> None:
    status = getattr(library("libdnnl.so.3"), f"dnnl_{function}")(*arguments)
    if status == UNIMPLEMENTED:
        raise NotImplementedError(f"dnnl_{function} has nothing for this processor")
    if status:
        raise RuntimeError(f"dnnl_{function} failed with status {status}")


def create(function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


@functools.cache
def engine_and_stream() -> tuple[c_void_p, c_void_p]:
    engine = create("engine_create", CPU, c_size_t(0))
    return engine, create("stream_create", engine, IN_ORDER)


def type_of(array: Array) -> int:
    return {"bfloat16": 2, "float32": 3, "int32": 4, "int8": 5, "uint8": 6}[array.dtype.name]


def keeping(execute: Call, arrays: object) -> Call:
    """`execute`, which now keeps alive the arrays whose addresses it has."""
    execute.__dict__["arrays"] = arrays
    return execute


class _Binding(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def _layout(array: Array) -> c_void_p:
    shape = array.ndim, Dimensions(*array.shape)
    strides = Dimensions(*(stride // array.itemsize for stride in array.strides))
    return create("memory_desc_create_with_strides", *shape, type_of(array), strides)


def _memory(array: Array) -> c_void_p:
    engine, _ = engine_and_stream()
    return create("memory_create", _layout(array), engine, c_void_p(array.ctypes.data))


def _describe(kind: str, *arguments: object) -> c_void_p:
    engine, _ = engine_and_stream()
    return create(f"{kind}_primitive_desc_create", engine, *arguments, None)


def _primitive(description: c_void_p, operands: Mapping[int, Array | c_void_p]) -> Call:
    """`operands` are arrays or oneDNN's own memory, by role."""
    _, stream = engine_and_stream()
    primitive = create("primitive_create", description)
    bindings = (_Binding * len(operands))()
    for i, (role, operand) in enumerate(operands.items()):
        bindings[i] = _Binding(role, operand if isinstance(operand, c_void_p) else _memory(operand))

    def execute() -> None:
        call("primitive_execute", primitive, stream, len(bindings), bindings)
        call("stream_wait", stream)

    return keeping(execute, operands)


def reorder(x: Array, y: Array) -> Call:
    engine, _ = engine_and_stream()
    description = create(
        "reorder_primitive_desc_create", _layout(x), engine, _layout(y), engine, None
    )
    return _primitive(description, {SOURCE: x, DESTINATION: y})


def _optimised(description: c_void_p) -> c_void_p:
    implementation, name = 8, ctypes.c_char_p()
    call("primitive_desc_query", description, implementation, 0, byref(name))
    if (name.value or b"").startswith((b"ref", b"conv:any+ref")):
        raise NotImplementedError("it would take its reference loops, and seconds")
    return description


def _weighted(
    describe: Callable[[c_void_p], c_void_p], x: Array, w: Array, y: Array, packs: bool
) -> Call:
    """`describe` takes the weights' layout. With `packs`, oneDNN chooses it, and they are copied
    into it beforehand."""
    if not packs:
        description = _optimised(describe(_layout(w)))
        return _primitive(description, {SOURCE: x, WEIGHTS: w, DESTINATION: y})
    any_layout, weights_layout, allocate = 1, 131, c_void_p(-1)
    shape = w.ndim, Dimensions(*w.shape), type_of(w)
    description = _optimised(describe(create("memory_desc_create_with_tag", *shape, any_layout)))
    engine, _ = engine_and_stream()
    query = library("libdnnl.so.3").dnnl_primitive_desc_query_md
    query.restype = c_void_p
    chosen = c_void_p(query(description, weights_layout, 0))
    packed = create("memory_create", chosen, engine, allocate)
    packing = create("reorder_primitive_desc_create", _layout(w), engine, chosen, engine, None)
    _primitive(packing, {SOURCE: w, DESTINATION: packed})()
    return _primitive(description, {SOURCE: x, WEIGHTS: packed, DESTINATION: y})


def matmul(a: Array, b: Array, c: Array, *, packs: bool = False) -> Call:
    return _weighted(
        lambda weights: _describe("matmul", _layout(a), weights, None, _layout(c)), a, b, c, packs
    )


def convolution(
    x: Array, w: Array, y: Array, stride: int, padding: int, *, transposed: bool, packs: bool
) -> Call:
    kind, direct = ("deconvolution", 10) if transposed else ("convolution", 1)

    def describe(weights: c_void_p) -> c_void_p:
        layouts = _layout(x), weights, None, _layout(y)
        window = (Dimensions(n, n) for n in (stride, 0, padding, padding))
        return _describe(f"{kind}_forward", INFERENCE, direct, *layouts, *window)

    return _weighted(describe, x, w, y, packs)


def softmax(x: Array, y: Array, *, axis: int, log: bool = False) -> Call:
    algorithm = 0x30000 + log
    description = _describe("softmax_forward", INFERENCE, algorithm, _layout(x), _layout(y), axis)
    return _primitive(description, {SOURCE: x, DESTINATION: y})


def norm(x: Array, scale: Array, shift: Array | None, y: Array) -> Call:
    """Layer norm or, with no shift, RMS norm."""
    scales, shifts, rms = 0x2, 0x4, 0x20
    flags = scales | (rms if shift is None else shifts)
    arrays = {SOURCE: x, DESTINATION: y, SCALE: scale.astype(np.float32)}
    if shift is not None:
        arrays[SHIFT] = shift.astype(np.float32)
    arguments = INFERENCE, _layout(x), _layout(y), None, c_float(1e-5), flags
    return _primitive(_describe("layer_normalization_forward", *arguments), arrays)
