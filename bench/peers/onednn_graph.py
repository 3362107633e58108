"""oneDNN's fused attention, through its graph interface. The numbers are dnnl_graph_types.h's."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from ..arrays import Array
from .onednn import CPU, Dimensions, call, create, engine_and_stream, keeping, type_of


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
        return tensor(array.shape, type_of(array))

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
    weights = apply(softmax_kind, [scores], tensor(square, type_of(q)))
    result = apply(matmul, [weights, given(v)], tensor(o.shape, type_of(o)))

    fusion, count, partition = 1, c_size_t(), c_void_p()
    call("graph_graph_finalize", graph)
    call("graph_graph_filter", graph, fusion)
    call("graph_graph_get_partition_num", graph, byref(count))
    if count.value != 1:
        raise NotImplementedError(f"oneDNN cut attention into {count.value} partitions")
    call("graph_graph_get_partitions", graph, count, byref(partition))
    engine, stream = engine_and_stream()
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

    return keeping(execute, (inputs, o))
