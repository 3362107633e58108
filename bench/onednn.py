"""oneDNN's softmax, norms and fused attention, through its C interface.

Each function takes dense arrays, the last of which is the result. It does its set-up, and returns
the call to time. The numbers are those of dnnl_types.h and dnnl_graph_types.h.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .peers import library

Array = NDArray[Any]
Dimensions = c_int64 * 12

CPU, IN_ORDER, INFERENCE = 1, 1, 96
SOURCE, DESTINATION, SCALE, SHIFT = 1, 17, 51, 52


def call(function: str, *arguments: object) -> None:
    if status := getattr(library("libdnnl.so.3"), f"dnnl_{function}")(*arguments):
        raise RuntimeError(f"dnnl_{function} failed with status {status}")


def create(function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


def _type_of(array: Array) -> int:
    bf16, f32 = 2, 3
    return f32 if array.dtype == np.float32 else bf16


class _Binding(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def primitive(arrays: Mapping[int, Array], choose: Callable[..., c_void_p]) -> Callable[[], None]:
    """`arrays` are by role. `choose` gets the engine and their layouts, and describes the call."""
    engine = create("engine_create", CPU, c_size_t(0))
    stream = create("stream_create", engine, IN_ORDER)
    layouts, bindings = [], (_Binding * len(arrays))()
    for i, (role, array) in enumerate(arrays.items()):
        strides = Dimensions(*(stride // array.itemsize for stride in array.strides))
        shape = array.ndim, Dimensions(*array.shape)
        layouts.append(create("memory_desc_create_with_strides", *shape, _type_of(array), strides))
        memory = create("memory_create", layouts[i], engine, c_void_p(array.ctypes.data))
        bindings[i] = _Binding(role, memory)
    chosen = create("primitive_create", choose(engine, *layouts))

    def execute() -> None:
        call("primitive_execute", chosen, stream, len(arrays), bindings)
        call("stream_wait", stream)

    return execute


def softmax(x: Array, y: Array, *, axis: int, log: bool = False) -> Callable[[], None]:
    algorithm = 0x30000 + log
    return primitive(
        {SOURCE: x, DESTINATION: y},
        lambda engine, *layouts: create(
            "softmax_forward_primitive_desc_create", engine, INFERENCE, algorithm, *layouts, axis, None
        ),
    )


def norm(x: Array, scale: Array, shift: Array | None, y: Array) -> Callable[[], None]:
    """Layer norm or, with no shift, RMS norm."""
    scales, shifts, rms = 0x2, 0x4, 0x20
    flags = scales | (rms if shift is None else shifts)
    arrays = {SOURCE: x, DESTINATION: y, SCALE: scale.astype(np.float32)}
    if shift is not None:
        arrays[SHIFT] = shift.astype(np.float32)
    execute = primitive(
        arrays,
        lambda engine, source, destination, *_: create(
            "layer_normalization_forward_primitive_desc_create",
            *(engine, INFERENCE, source, destination, None, c_float(1e-5), flags, None),
        ),
    )
    return _keeping(execute, arrays)


def _keeping(execute: Callable[[], None], arrays: object) -> Callable[[], None]:
    """`execute`, which now keeps alive the arrays whose addresses it has."""
    execute.__dict__["arrays"] = arrays
    return execute


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("id", c_size_t),
        ("rank", c_int),
        ("shape", Dimensions),
        ("dtype", c_int),
        ("property", c_int),
        ("layout", c_int),
        ("strides", Dimensions),
    )


def _pointers(items: Sequence[Any]) -> tuple[c_size_t, Any]:
    addresses = [ctypes.addressof(i) if isinstance(i, _Tensor) else i for i in items]
    return c_size_t(len(items)), (c_void_p * len(items))(*addresses)


def attention(q: Array, k: Array, v: Array, mask: Array | None, o: Array) -> Callable[[], None]:
    """A graph that it takes as one partition. Arrays have four dimensions, and `mask` is added."""
    add, matmul, multiply, softmax_kind = 2, 39, 46, 64
    axis, transpose_b = 0x30, 0x66
    graph = create("graph_graph_create", CPU)
    tensors: list[_Tensor] = []
    inputs: dict[int, Array] = {}

    def tensor(shape: Sequence[int], dtype: int = 3) -> _Tensor:
        strides = Dimensions(*(math.prod(shape[i + 1 :]) for i in range(len(shape))))
        tensors.append(_Tensor(len(tensors), len(shape), Dimensions(*shape), dtype, 1, 2, strides))
        return tensors[-1]

    def given(array: Array) -> _Tensor:
        inputs[len(tensors)] = array
        return tensor(array.shape, _type_of(array))

    def apply(kind: int, operands: list[_Tensor], result: _Tensor) -> _Tensor:
        operation = create("graph_op_create", c_size_t(len(tensors)), kind, b"")
        for operand in operands:
            call("graph_op_add_input", operation, byref(operand))
        call("graph_op_add_output", operation, byref(result))
        if kind == softmax_kind:
            call("graph_op_set_attr_s64", operation, axis, byref(c_int64(3)), c_size_t(1))
        if kind == matmul and operands[0].id == 0:
            call("graph_op_set_attr_bool", operation, transpose_b, b"\1", c_size_t(1))
        call("graph_add_op", graph, operation)
        return result

    square = (*q.shape[:3], k.shape[2])
    scores = apply(matmul, [given(q), given(k)], tensor(square))
    scale = np.full(1, q.shape[3] ** -0.5, q.dtype)
    scores = apply(multiply, [scores, given(scale)], tensor(square))
    if mask is not None:
        scores = apply(add, [scores, given(mask)], tensor(square))
    weights = apply(softmax_kind, [scores], tensor(square, _type_of(q)))
    result = apply(matmul, [weights, given(v)], tensor(o.shape, _type_of(o)))

    fusion, count, partition = 1, c_size_t(), c_void_p()
    call("graph_graph_finalize", graph)
    call("graph_graph_filter", graph, fusion)
    call("graph_graph_get_partition_num", graph, byref(count))
    if count.value != 1:
        raise RuntimeError(f"oneDNN cut attention into {count.value} partitions")
    call("graph_graph_get_partitions", graph, count, byref(partition))
    engine = create("engine_create", CPU, c_size_t(0))
    stream = create("stream_create", engine, IN_ORDER)
    compiled = create("graph_compiled_partition_create", partition)
    ports = *_pointers([tensors[i] for i in inputs]), *_pointers([result])
    call("graph_partition_compile", partition, compiled, *ports, engine)

    def bind(number: int, array: Array) -> c_void_p:
        address = c_void_p(array.ctypes.data)
        return create("graph_tensor_create", byref(tensors[number]), engine, address)

    bound = *_pointers([bind(*pair) for pair in inputs.items()]), *_pointers([bind(result.id, o)])

    def execute() -> None:
        call("graph_compiled_partition_execute", compiled, stream, *bound)
        call("stream_wait", stream)

    return _keeping(execute, inputs)
