"""A user's own formula, as an operator on tensors that are on the pool."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._errors import ArgumentError
from .._formulas.parsing import parse
from .._request import Partitionings, SpaceLike
from .._tensor import Tensor as Resident
from . import _hooks
from ._kernels.formula import contiguous
from ._lazy.stream import STREAM, translating
from ._lazy.values import Layout, Value, buffer_of, tensor_for
from ._types import BY_NUMPY, NAMES, numpy_type

# Those that formulas have, and PyTorch's operators on the pool do not.
_NARROW = {
    torch.float8_e4m3fn: "f8e4m3",
    torch.float8_e5m2: "f8e5m2",
    torch.float8_e8m0fnu: "f8e8m0",
}


@torch.compiler.disable  # type: ignore[untyped-decorator]
def run(
    formula: str,
    inputs: Mapping[str, Any] | None = None,
    *,
    space: SpaceLike | None = None,
    partitioning: Partitionings | None = None,
    outputs: Iterable[str] | None = None,
) -> Any:
    """As `pool.run`, with tensors on "tilepool" as inputs and results. No element moves.

    A statement that writes into an input changes that tensor. Autograd does not see the call, so
    give it a gradient with a `torch.autograd.Function`.
    """
    inputs = dict(inputs or {})
    ours = {
        name: given
        for name, given in inputs.items()
        if isinstance(given, Tensor) and given.device == _hooks.DEVICE
    }
    with STREAM.lock, translating():
        STREAM.synchronize()
        for name in _targets(formula) & ours.keys():
            _make_writable(name, ours[name])
        inputs.update({name: _on_server(name, tensor) for name, tensor in ours.items()})
        options = dict(space=space, partitioning=partitioning, outputs=outputs, keep=True)
        results = STREAM.remote.pool.run(formula, inputs, **options)  # type: ignore[arg-type]
        given = {id(inputs[name]): tensor for name, tensor in ours.items()}

        def as_tensor(result: Resident) -> Any:
            if id(result) in given:
                return given[id(result)]
            return result if any(result is each for each in inputs.values()) else _tensor_of(result)

        if outputs is None:
            return as_tensor(results)
        return {name: as_tensor(result) for name, result in results.items()}


def _targets(formula: str) -> set[str]:
    """The server says what is wrong with a formula that does not parse."""
    try:
        statements = parse(formula) if isinstance(formula, str) else []
    except ArgumentError:
        return set()
    nodes = (node for statement in statements for node in ast.walk(statement))
    written = (
        n.value for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store)
    )
    return {node.id for node in written if isinstance(node, ast.Name)}


def _make_writable(name: str, tensor: Tensor) -> None:
    """Gives its storage bytes on the server that no copy of it shares."""
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ArgumentError(f"the formula writes into {name}, which requires a gradient")
    if not tensor.numel():
        return
    buffer = buffer_of(tensor)
    old, resident = buffer.value, STREAM.resident(buffer.value)
    buffer.hold(new := Value(old.shape, old.dtype))
    new.resident = resident
    if old.is_held() or old.is_viewed:
        new.resident = STREAM.remote.pool.put(resident)
    torch.autograd.graph.increment_version(tensor)


def _on_server(name: str, tensor: Tensor) -> Any:
    dtype, shape, strides, offset = Layout.of(tensor)
    if dtype not in NAMES | _NARROW or tensor.is_neg():
        raise ArgumentError(
            f"input {name} is {dtype}, or a view of such, which formulas do not have"
        )
    if not tensor.numel():
        return np.empty(shape, numpy_type(dtype if dtype in NAMES else torch.uint8))
    resident = STREAM.resident(buffer_of(tensor).value)
    if resident.shape == shape and BY_NUMPY[resident.dtype] == dtype and tensor.is_contiguous():
        return resident
    return resident.view(shape, dtype=(NAMES | _NARROW)[dtype], strides=strides, offset=offset)


def _tensor_of(result: Resident) -> Tensor | Resident:
    """A result of a dtype that PyTorch lacks stays a `tilepool.Tensor`."""
    narrow = {name: dtype for dtype, name in _NARROW.items()}.get(result._dtype.name)
    if narrow is None and result.dtype not in BY_NUMPY:
        return result
    stored = result if narrow is None else result.view(result.shape, dtype="u8")
    value = Value(result.shape, BY_NUMPY[stored.dtype])
    value.resident = stored
    return tensor_for(value, contiguous(result.shape, narrow or value.dtype))
