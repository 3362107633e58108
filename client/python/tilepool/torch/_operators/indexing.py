"""Reads and writes at indices that tensors hold. The server checks each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _hooks
from .._hooks import DEVICE, aten
from .._kernels.arguments import mismatch
from .._kernels.formula import Formula, contiguous, on_meta
from .._kernels.table import composite, direct, formula
from .._lazy.values import Layout
from .._lowering import Axis, Index, Number, Operand, Result, axes, cast, stored, wrapped
from .._types import Unsupported
from .common import replaced, wide

# ---- Subscripts, as in x[i, :, j] ----


def _subscripted(
    shape: Sequence[int], indices: Sequence[Operand | None]
) -> tuple[list[Axis], list[Index], list[int]]:
    """The axes of `x[indices]`, the indices into `x`, and the dimensions that tensors index."""
    given = {d: index for d, index in enumerate(indices) if index is not None}
    common = axes(torch.broadcast_shapes(*(index.shape for index in given.values())))
    sliced = {d: Axis(extent) for d, extent in enumerate(shape) if d not in given}
    first = min(given) if max(given) - min(given) < len(given) else 0
    rest = list(sliced.values())
    at = [sliced.get(d) or wrapped(given[d][common], extent) for d, extent in enumerate(shape)]
    return [*rest[:first], *common, *rest[first:]], at, list(given)


def _lower_index(y: Result, x: Operand, indices: list[Operand | None]) -> None:
    i, at, dims = _subscripted(x.shape, indices)
    y[i] = x.checked(at, dims)


def _lower_put(
    y: Result, x: Operand, indices: list[Operand | None], values: Operand | Number, adds: bool
) -> None:
    i, at, dims = _subscripted(x.shape, indices)
    y.start(x, dims)
    y.scatter(i, at, values[i], "+=" if adds else "=")


def _check_put(x: Tensor, indices: list[Tensor | None], values: Tensor, adds: bool) -> Tensor:
    shape = on_meta(aten.index.Tensor)(x, indices).shape
    if values.dtype != x.dtype:
        raise RuntimeError(
            f"Index put requires the source and destination dtypes match, got {x.dtype} for the "
            f"destination and {values.dtype} for the source."
        )
    if values.ndim > len(shape) or _hooks.broadcast(shape, values.shape) != shape:
        raise RuntimeError(
            f"shape mismatch: value tensor of shape {list(values.shape)} cannot be broadcast to "
            f"indexing result of shape {list(shape)}"
        )
    return torch.empty_like(Layout.of(x).on_meta())


_INDEX = Formula("aten::index", _lower_index, on_meta(aten.index.Tensor))
_PUT = Formula("aten::index_put", _lower_put, _check_put)


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _as_integers(x: Tensor, indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    """A mask becomes its coordinates, which waits for their count."""
    if x.device != DEVICE:
        raise mismatch(x)
    integers: list[Tensor | None] = []
    for index in indices:
        if index is None or not _is_mask(index):
            integers.append(None if index is None else index.to(DEVICE))
            continue
        _check_mask(x, index, len(integers))
        integers += index.nonzero().to(DEVICE).unbind(1)
    if len(integers) > x.ndim:
        raise IndexError(f"too many indices for tensor of dimension {x.ndim}")
    return integers


def _check_mask(x: Tensor, mask: Tensor, first: int) -> None:
    if mask.shape != x.shape[first : first + mask.ndim]:
        raise IndexError(
            f"The shape of the mask {list(mask.shape)} at index {first} does not match the shape "
            f"of the indexed tensor {list(x.shape)}"
        )


direct(aten.index.Tensor)(lambda x, indices: _INDEX(x, _as_integers(x, indices)))


@direct(aten.index_put.default, aten._index_put_impl.default)
def _(
    x: Tensor,
    indices: list[Tensor | None],
    values: Tensor,
    adds: bool = False,
    unsafe: bool = False,
) -> Tensor:
    given = [(d, index) for d, index in enumerate(indices) if index is not None]
    if len(given) == 1 and _is_mask(given[0][1]) and values.numel() == 1 and not adds:
        first, mask = given[0]
        _check_mask(x, mask, first)
        mask = mask.to(DEVICE, torch.bool).view(*mask.shape, *[1] * (x.ndim - first - mask.ndim))
        return x.masked_fill(mask, values.reshape(()))
    values = values.to(DEVICE) if values.ndim else values
    return _PUT(x, _as_integers(x, indices), values, adds)


# ---- Along one dimension ----


def _ranked(x: Operand) -> Operand:
    return x if x.ndim else x.view(lambda tensor: tensor.unsqueeze(0))


def _check_rows(x: Tensor, dim: int, index: Tensor) -> None:
    x.size(dim) if x.ndim else torch.empty(1).size(dim)
    if index.ndim > 1 or index.dtype not in (torch.int32, torch.int64):
        raise IndexError(
            f"the index must be a vector of int32 or int64, not {index.dtype}{list(index.shape)}"
        )


def _selected(x: Tensor, dim: int, index: Tensor) -> Layout:
    _check_rows(x, dim, index)
    if not x.ndim and index.numel() != 1:
        raise RuntimeError("index_select(): Index to scalar can have only 1 value")
    return contiguous(replaced(x.shape, dim % x.ndim, index.numel()) if x.ndim else (), x.dtype)


@formula(aten.index_select.default, infer=lambda _: _selected)
def _(y: Result, x: Operand, dim: int, index: Operand) -> None:
    i = axes(y.shape or (1,))
    dim %= len(i)
    y[i] = _ranked(x).checked(replaced(i, dim, index[i[dim]]), [dim])


@formula(aten.gather.default)
def _(y: Result, x: Operand, dim: int, index: Operand, *, sparse_grad: bool = False) -> None:
    i = axes(y.shape or (1,))
    dim %= len(i)
    y[i] = _ranked(x).checked(replaced(i, dim, index[i]), [dim])


def _embedded(table: Tensor, ids: Tensor, *_: Any) -> Layout:
    if table.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    if ids.dtype not in (torch.int32, torch.int64):
        raise RuntimeError(f"embedding needs indices of int32 or int64, not {ids.dtype}")
    return contiguous((*ids.shape, table.shape[1]), table.dtype)


@formula(aten.embedding.default, infer=lambda _: _embedded)
def _(y: Result, table: Operand, ids: Operand, *_: Any) -> None:
    *t, d = axes(y.shape)
    y[[*t, d]] = table.checked([ids[t], d], [0])


@formula(aten.embedding_dense_backward.default)
def _(dw: Result, dy: Operand, ids: Operand, count: int, padding: int, by_frequency: bool) -> None:
    *t, d = axes(dy.shape)
    term = dy[[*t, d]]
    if by_frequency:
        counts = Result(contiguous([count], torch.int64))
        counts.start("0", [0])
        counts.scatter(t, [ids[t]], "1", "+=")
        term += f" / {counts.checked([ids[t]], [0])}"
    dw.start("0", [0])
    dw.scatter([*t, d], [ids[t], d], term, "+=", f"{ids[t]} != {padding}" if padding >= 0 else None)


_UPDATES = {"add": "+=", "sum": "+=", "mean": "+=", "amax": "maximum", "amin": "minimum", "": "="}


def _scatter(
    y: Result, x: Operand, dim: int, i: list[Axis], place: str, term: str, how: str, with_own: bool
) -> None:
    """`with_own` says whether the elements of `x` that are written to count among the terms."""
    if how not in _UPDATES:
        raise Unsupported("the server has no write that multiplies")
    dim %= len(i)
    shape = x.shape or (1,)
    at, target = replaced(i, dim, place), y
    if how == "mean" or not y.ndim:
        target = Result(contiguous(shape, wide(y.dtype)))
    target.start(_ranked(x), [dim])
    if not with_own:
        target.scatter(i, at, "0" if _UPDATES[how] == "+=" else term)
    target.scatter(i, at, term, _UPDATES[how])
    j = axes(shape)
    if how == "mean":
        counts = Result(contiguous(shape, torch.int64))
        counts.start(str(int(with_own)), [dim])
        counts.scatter(i, at, "1", "+=")
        sign = "/" if y.dtype.is_floating_point else "//"
        y[j] = f"{target[j]} {sign} maximum({counts[j]}, 1)"
    elif target is not y:
        y[j] = target[j]


@formula(aten.scatter_reduce.two)
def scatter(
    y: Result,
    x: Operand,
    dim: int,
    index: Operand,
    source: Operand | Number,
    reduce: str = "",
    *,
    include_self: bool = True,
) -> None:
    if index.is_empty:
        y.start(x)
        return
    i = axes(index.shape or (1,))
    term = source[i] if isinstance(source, Operand) else cast(source, y.dtype)
    _scatter(y, x, dim, i, index[i], term, reduce, include_self)


formula(aten.scatter)(scatter)
formula(aten.scatter_add)(lambda y, x, dim, index, source: scatter(y, x, dim, index, source, "add"))


@formula(aten.index_reduce.default)
def index_reduce(
    y: Result,
    x: Operand,
    dim: int,
    index: Operand,
    source: Operand,
    reduce: str,
    *,
    include_self: bool = True,
    alpha: Number | None = None,
) -> None:
    i = axes(source.shape or (1,))
    term = source[i] if alpha is None else f"{cast(alpha, wide(y.dtype))} * {source[i]}"
    _scatter(y, x, dim, i, index[i[dim]], term, reduce, include_self)


def _of_rows(operator: _hooks.Operator) -> _hooks.Kernel:
    def infer(x: Tensor, dim: int, index: Tensor, source: Tensor, **_: Any) -> Tensor:
        _check_rows(x, dim, index)
        wanted = replaced(x.shape or (1,), dim % max(x.ndim, 1), index.numel())
        if list(source.shape or (1,)) != wanted or source.dtype != x.dtype:
            raise RuntimeError(
                f"{operator} needs a source of {x.dtype}{wanted}, "
                f"not {source.dtype}{list(source.shape)}"
            )
        return torch.empty_like(Layout.of(x).on_meta())

    return infer


@formula(aten.index_add.default, infer=_of_rows)
def _(
    y: Result, x: Operand, dim: int, index: Operand, source: Operand, alpha: Number | None = None
) -> None:
    index_reduce(y, x, dim, index, source, "add", alpha=alpha)


@formula(aten.index_copy.default, infer=_of_rows)
def _(y: Result, x: Operand, dim: int, index: Operand, source: Operand) -> None:
    index_reduce(y, x, dim, index, source, "")


def _filled(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    _check_rows(x, dim, index)
    return torch.empty_like(Layout.of(x).on_meta())


@formula(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor, infer=lambda _: _filled)
def _(y: Result, x: Operand, dim: int, index: Operand, value: Operand | Number) -> None:
    shape = x.shape or (1,)
    dim %= len(shape)
    i = axes(replaced(shape, dim, (index.shape or (1,))[0]))
    place = str(wrapped(index[i[dim]], shape[dim]))
    _scatter(y, x, dim, i, place, cast(value[()], y.dtype), "", with_own=True)


# ---- As if flattened ----


@composite(aten.put.default)
def _(x: Tensor, index: Tensor, source: Tensor, adds: bool = False) -> Tensor:
    if index.numel() != source.numel():
        raise IndexError("put(): Expected source and index to have the same number of elements")
    return x.flatten().index_put([index.flatten()], source.flatten(), adds).view(x.shape)


@composite(aten.masked_scatter.default)
def _(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    if mask.dtype != torch.bool or source.dtype != x.dtype:
        raise RuntimeError("masked_scatter needs a bool mask, and a source of the tensor's dtype")
    x, mask = torch.broadcast_tensors(x, mask)
    places = mask.flatten().cumsum(0).view(mask.shape) * mask
    return torch.where(mask, torch.cat([source.new_zeros(1), source.flatten()])[places], x)


# ---- Assertions ----


def _lower_check(y: Result, condition: Operand, cause: str) -> None:
    """An index is all that the server checks, so this reads one that the condition spoils."""
    j = Axis(2, fixed=True)
    y[[]] = stored([j], str(j), y.dtype).checked(
        [f"2 * (not bool({condition[[0] * condition.ndim]}))"], [0], cause
    )


def _check_one(condition: Tensor, cause: str) -> Layout:
    if condition.numel() != 1:
        raise RuntimeError(f"Boolean value of Tensor with {condition.numel()} values is ambiguous")
    return contiguous((), torch.int64)


require = Formula("aten::_assert_async", _lower_check, _check_one)


@direct(aten._assert_async.default, aten._assert_async.msg)
def _(condition: Tensor, cause: str = "") -> None:
    require(condition, cause or "an assertion failed")
