"""Writes into a tensor, which all views of its storage then see."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .._hooks import DEVICE, broadcast
from .._lazy.forms import Scalar
from .._lazy.stream import STREAM
from .._lazy.values import Layout, buffer_of
from .._lowering import Number, Operand, Result, axes
from .._transfers import bytes_on_client, download, upload, value_of_bytes, view_on_client
from .._types import NAMES
from .arguments import mismatch
from .formula import Formula


def _check(target: Tensor, source: Tensor | Scalar) -> Layout:
    shape = getattr(source, "shape", ())
    if broadcast(target.shape, shape) != target.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape "
            f"{list(shape)}"
        )
    is_repeated = (
        n > 1 and not step for n, step in zip(target.shape, target.stride(), strict=True)
    )
    if isinstance(source, Tensor) and any(is_repeated):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    return Layout.of(target)


def converted(text: str, source: Operand | Number, dtype: torch.dtype) -> str:
    """A float goes to a narrow integer as on the CPU, by wrapping."""
    is_float = isinstance(source, Number) or source.dtype.is_floating_point
    return (
        f"i64({text})" if is_float and not dtype.is_floating_point and dtype != torch.bool else text
    )


def _lower(y: Result, target: Operand, source: Operand | Number) -> None:
    is_whole = target.layout.is_dense() and math.prod(target.shape) == math.prod(target.base)
    i = axes(n if step else 1 for n, step in zip(y.shape, y.layout.strides, strict=True))
    if is_whole:
        # The value keeps its shape, or a loop that updates it would see new ones for some passes.
        target.place(i)
        for axis in i:
            axis.keep_parts()
        y[i] = converted(source[i], source, y.dtype)
    else:
        y.start_from_value_of(target)
        y.write(i, i, converted(source[i], source, y.dtype))


_ASSIGN = Formula("aten::copy_", _lower, _check)


def covers_storage(tensor: Tensor) -> bool:
    is_as_large = tensor.nbytes == tensor.untyped_storage().nbytes()
    return is_as_large and (tensor.is_contiguous() or Layout.of(tensor).is_dense())


def is_ordinary(tensor: Tensor) -> bool:
    """Whether formulas can read it."""
    return tensor.dtype in NAMES and not tensor.is_neg()


def assign(target: Tensor, source: Tensor | Scalar) -> Tensor:
    """`target.copy_(source)`, where at least one is on the pool."""
    with STREAM.lock:
        if target.device != DEVICE:
            return target.copy_(download(source))
        if not target.numel():
            _check(target, source)
        elif not isinstance(source, Tensor):
            _assign_on_pool(target, source)
        elif source.is_meta:
            raise NotImplementedError("Cannot copy out of meta tensor; no data!")
        elif source.device != DEVICE:
            _assign_from_client(target, source)
        elif is_ordinary(source):
            _assign_on_pool(target, source)
        else:
            _assign_from_client(target, download(source))
    return target


def _assign_on_pool(target: Tensor, source: Tensor | Scalar) -> None:
    buffer = buffer_of(target)
    if not is_ordinary(target) or isinstance(source, complex):
        _assign_on_client(target, download(source) if isinstance(source, Tensor) else source)
    elif isinstance(source, Tensor) and _can_share(target, source):
        STREAM.write(buffer, buffer_of(source).value)
    else:
        STREAM.write(buffer, _ASSIGN.value_for(target, source))


def _can_share(target: Tensor, source: Tensor) -> bool:
    old, new = buffer_of(target).value, buffer_of(source).value
    return (
        target.dtype is source.dtype
        and target.shape == source.shape
        and (old.shape == new.shape or new.array is not None)
        and (
            target.stride() == source.stride()
            or (target.is_contiguous() and source.is_contiguous())
        )
        and covers_storage(target)
        and source.nbytes == source.untyped_storage().nbytes()
    )


def _assign_from_client(target: Tensor, source: Tensor) -> None:
    if source.layout != torch.strided:
        raise mismatch(source)
    layout = _check(target, source)
    is_weight = isinstance(target, torch.nn.Parameter)
    if covers_storage(target) and not (target.is_neg() or target.is_conj()):
        if Layout.of(source) != layout or not source.is_cpu:
            like = torch.empty_strided(
                layout.shape, layout.strides, dtype=layout.dtype, device="cpu"
            )
            source = like.copy_(source)
        STREAM.write(buffer_of(target), buffer_of(upload(source, is_weight)).value)
    elif is_ordinary(target):
        _assign_on_pool(target, upload(source.to("cpu", target.dtype).contiguous()))
    else:
        _assign_on_client(target, source)


def _assign_on_client(target: Tensor, source: Tensor | Scalar) -> None:
    """For the dtypes that the server only stores."""
    raw = bytes_on_client(target.untyped_storage())
    view = view_on_client(raw, target)
    if isinstance(source, Tensor):
        view.copy_(source)
    else:
        view.fill_(source)
    STREAM.write(buffer_of(target), value_of_bytes(raw))
