"""Allocations, views, copies and transfers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._future import Promise
from .. import _hooks
from .._hooks import DEVICE, aten
from .._kernels.formula import Formula, contiguous, nothing
from .._kernels.table import direct
from .._kernels.writes import assign, converted, covers_storage, is_ordinary
from .._lazy.forms import Scalar
from .._lazy.stream import STREAM
from .._lazy.values import Layout, buffer_of, storage_for, tensor_for
from .._lowering import Operand, Result, axes
from .._transfers import download, upload
from .._types import NAMES

for _view in (
    aten.as_strided.default,
    aten.view.default,
    aten._reshape_alias.default,
    aten.unfold.default,
    aten.view_as_real.default,
    aten.view_as_complex.default,
    aten.is_set_to.default,
):
    direct(_view)(_hooks.on_cpu(_view))

# ---- Allocations ----


def _lower_zeros(y: Result, shape: Sequence[int], dtype: torch.dtype) -> None:
    y[axes(shape)] = "0"


_ZEROS = Formula("aten::empty", _lower_zeros, contiguous)


def allocate(layout: Layout) -> Tensor:
    """It holds zeros, which are never made if it is overwritten first."""
    shape, dtype = layout.stored_shape(), layout.dtype
    if not layout.span():
        return tensor_for(nothing(dtype), layout)
    if dtype not in NAMES:
        shape, dtype = (layout.span() * dtype.itemsize,), torch.uint8
    with STREAM.lock:
        return tensor_for(_ZEROS.value_for(shape, dtype), layout)


def _check_device(device: torch.device | None) -> None:
    if device is not None and device.index:
        raise RuntimeError(f"there is no device {device}: the pool chooses among its GPUs itself")


@direct(aten.empty.memory_format)
def empty(shape: Sequence[int], *, device: torch.device | None = None, **options: Any) -> Tensor:
    _check_device(device)
    return allocate(Layout.of(torch.empty(shape, **options, device="meta")))


@direct(aten.empty_strided.default)
def empty_strided(
    shape: Sequence[int],
    strides: Sequence[int],
    *,
    device: torch.device | None = None,
    **options: Any,
) -> Tensor:
    _check_device(device)
    return allocate(Layout.of(torch.empty_strided(shape, strides, **options, device="meta")))


direct(aten._efficientzerotensor.default)(empty)


@direct(aten.resize_.default)
def resize_(x: Tensor, shape: Sequence[int], *, memory_format: Any = None) -> Tensor:
    if x.shape == tuple(shape) and memory_format is None:
        return x
    like = torch.empty(shape, dtype=x.dtype, device="meta", memory_format=memory_format)
    return set_(x, x.untyped_storage(), x.storage_offset(), like.shape, like.stride())


@direct(aten.set_.source_Storage_storage_offset)
def set_(
    x: Tensor, storage: Any, offset: int, shape: Sequence[int], strides: Sequence[int] = ()
) -> Tensor:
    """A storage cannot grow, so a tensor that needs more gets a new one with the same elements."""
    if storage.device != DEVICE:
        raise RuntimeError(f"a tensor on {DEVICE} cannot take a storage on {storage.device}")
    layout = contiguous(shape, x.dtype)._replace(offset=offset)
    layout = layout._replace(strides=tuple(strides) or layout.strides)
    if layout.span() > (held := storage.nbytes() // x.element_size()):
        larger = allocate(
            layout if layout.is_dense() and not held else contiguous([layout.span()], x.dtype)
        )
        if held:
            assign(larger[:held], _hooks.new_tensor(storage, x.dtype, (held,), (1,)))
        storage = larger.untyped_storage()
    return _hooks.point_at(x, storage, offset, layout.shape, layout.strides)


@direct(aten.set_.source_Storage)
def _(x: Tensor, storage: Any) -> Tensor:
    return set_(x, storage, 0, [storage.nbytes() // x.element_size()])


@direct(aten.set_.source_Tensor)
def _(x: Tensor, source: Tensor) -> Tensor:
    return set_(x, source.untyped_storage(), source.storage_offset(), source.shape, source.stride())


@direct(aten.set_.default)
def _(x: Tensor) -> Tensor:
    return set_(x, storage_for(nothing(x.dtype), 0), 0, [0])


# ---- Copies ----

direct(aten.copy_.default)(lambda target, source, non_blocking=False: assign(target, source))
direct(aten._copy_from.default)(lambda source, target, non_blocking=False: assign(target, source))


@direct(aten.fill_.Scalar, aten.fill_.Tensor)
def fill_(x: Tensor, value: Tensor | Scalar) -> Tensor:
    if isinstance(value, Tensor):
        if value.ndim:
            raise RuntimeError(f"fill_ only supports 0-dimension value tensor, not {value.ndim}")
        return assign(x, value.item() if value.is_cpu else value)
    return assign(x, torch.full((), value, dtype=x.dtype, device="cpu").item())  # It may overflow.


direct(aten.zero_.default)(lambda x: assign(x, 0))


def _lower_copy(y: Result, x: Operand, dtype: torch.dtype, memory_format: Any) -> None:
    i = axes(y.shape)
    y[i] = converted(x[i], x, dtype)


def _like(x: Tensor, dtype: torch.dtype, memory_format: Any) -> Layout:
    return Layout.of(
        torch.empty_like(Layout.of(x).on_meta(), dtype=dtype, memory_format=memory_format)
    )


_COPY = Formula("aten::to", _lower_copy, _like)


def _copy(x: Tensor, dtype: torch.dtype, memory_format: Any) -> Tensor:
    if not is_ordinary(x) or dtype not in NAMES:
        return assign(allocate(_like(x, dtype, memory_format)), x)
    keeps_strides = memory_format in (None, torch.preserve_format)
    if dtype is x.dtype and keeps_strides and covers_storage(x):
        with STREAM.lock:
            storage = storage_for(buffer_of(x).value, x.nbytes)
        return _hooks.new_tensor(storage, dtype, x.shape, x.stride())
    return _COPY(x, dtype, memory_format)


def _fetched(x: Tensor) -> Tensor:
    """A copy can follow a request that is under way, where a download must wait for its outcome."""
    is_under_way = isinstance(buffer_of(x).value.resident, Promise)
    if is_under_way and x.numel() == 1 and is_ordinary(x):
        x = _COPY(x, x.dtype, None)
    return download(x)


direct(aten.clone.default)(lambda x, memory_format=None: _copy(x, x.dtype, memory_format))


@direct(aten._to_copy.default)
def _(
    x: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    memory_format: Any = None,
    **_: bool,
) -> Tensor:
    dtype, device = dtype or x.dtype, device or x.device
    if layout not in (None, torch.strided) or x.layout != torch.strided:
        raise NotImplementedError("tilepool has only dense tensors")
    if device.type != DEVICE.type:
        like = _like(x, dtype, memory_format)
        source = Layout.of(x).on_meta() if device.type == "meta" else _fetched(x)
        is_whole = source.untyped_storage().nbytes() == source.nbytes and not source.is_conj()
        if (
            is_whole
            and source.device == device
            and Layout.of(source) == like
            and not source.is_neg()
        ):
            return source
        return torch.empty_strided(like.shape, like.strides, dtype=dtype, device=device).copy_(
            source
        )
    _check_device(device)
    if x.device == DEVICE:
        return _copy(x, dtype, memory_format)
    if x.is_meta:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    is_as_it_is = x.is_cpu and Layout.of(x)._replace(offset=0) == _like(x, dtype, memory_format)
    ready = x if is_as_it_is else x.to("cpu", dtype, copy=True, memory_format=memory_format)
    return upload(ready, is_weight=isinstance(x, torch.nn.Parameter))


direct(aten._local_scalar_dense.default)(lambda x: _fetched(x).item())
direct(aten.record_stream.default)(lambda x, stream: None)
