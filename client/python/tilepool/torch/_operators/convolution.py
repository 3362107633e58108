"""Convolutions in any number of dimensions: plain, grouped and transposed, with their gradients.

A plain one relates a large image to a small one through weights `w[small, large, *window]`. A
transposed one relates them the other way round. So three sums cover all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._hooks import Kernel, Operator, aten
from .._kernels.formula import contiguous, on_meta
from .._kernels.table import formula
from .._lowering import Axis, Index, Operand, Result, axes, total
from .common import each_of, of_one_dtype, wide


class _Window(NamedTuple):
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int

    @staticmethod
    def of(w: Operand, options: Sequence[list[int]], groups: int) -> _Window:
        stride, padding, dilation = (each_of(option, w.ndim - 2) for option in options)
        return _Window(stride, padding, dilation, groups)

    def large_element(self, large: Operand, at: list[Any], p: list[Axis], r: list[Axis]) -> str:
        steps = zip(p, r, self.stride, self.padding, self.dilation, strict=True)
        places = [p * stride + r * dilation - padding for p, r, stride, padding, dilation in steps]
        return large.padded(
            [*at, *places], [2 + d for d, padding in enumerate(self.padding) if padding]
        )

    def first_of_group(self, channel: Axis, others: int) -> Index:
        """The first of the channels on the other side, of which each group has `others`."""
        return Index(0) if self.groups == 1 else channel // (channel.extent // self.groups) * others


def _shrink(
    y: Result, large: Operand, w: Operand, window: _Window, bias: Operand | None = None
) -> None:
    b, o, *p = i = axes(y.shape)
    c, r = Axis(w.shape[1]), axes(w.shape[2:], fixed=True)
    x = window.large_element(large, [b, window.first_of_group(o, c.extent) + c], p, r)
    y[i] = total(f"{x} * {w[[o, c, *r]]}", c, r) + (f" + {bias[o]}" if bias else "")


def _grow(
    y: Result, small: Operand, w: Operand, window: _Window, bias: Operand | None = None
) -> None:
    if max(window.stride) > 1 and max(w.shape[2:]) == 1:
        _grow_from_points(y, small, w, window, bias)
        return
    b, c, *q = i = axes(y.shape)
    o, r = Axis(w.shape[0] // window.groups), axes(w.shape[2:], fixed=True)
    steps = zip(q, r, window.padding, window.dilation, strict=True)
    spread = [
        *zip(
            (q + padding - r * dilation for q, r, padding, dilation in steps),
            window.stride,
            strict=True,
        )
    ]
    is_hit = " and ".join(f"{place % stride} == 0" for place, stride in spread if stride > 1)
    channel = window.first_of_group(c, o.extent) + o
    x = small.padded([b, channel, *(place // stride for place, stride in spread)], range(2, y.ndim))
    weight = w[[channel, c if window.groups == 1 else c % w.shape[1], *r]]
    y[i] = total(f"{x} * {weight}", o, r, where=is_hit) + (f" + {bias[c]}" if bias else "")


def _grow_from_points(
    y: Result, small: Operand, w: Operand, window: _Window, bias: Operand | None
) -> None:
    """Most elements are in no window of one point, so this sums for the others alone."""
    rank = y.ndim - 2
    sums = Result(contiguous((*y.shape[:2], *small.shape[2:]), wide(y.dtype)))
    _grow(sums, small, w, window._replace(stride=[1] * rank, padding=[0] * rank))
    b, c, *q = i = axes(y.shape)
    spread = [*zip(map(Index.__add__, q, window.padding), window.stride, strict=True)]
    is_hit = " and ".join(f"{place % stride} == 0" for place, stride in spread)
    element = sums.padded([b, c, *(place // stride for place, stride in spread)], range(2, y.ndim))
    y[i] = f"where({is_hit}, {element}, 0)" + (f" + {bias[c]}" if bias else "")


def _correlate(dw: Result, small: Operand, large: Operand, window: _Window) -> None:
    o, c, r = Axis(dw.shape[0]), Axis(dw.shape[1]), axes(dw.shape[2:], fixed=True)
    b, p = Axis(small.shape[0]), axes(small.shape[2:])
    x = window.large_element(large, [b, window.first_of_group(o, c.extent) + c], p, r)
    dw[[o, c, *r]] = total(f"{small[[b, o, *p]]} * {x}", b, p)


def _checked(operator: Operator) -> Kernel:
    def infer(x: Tensor, w: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
        stride, padding, dilation, is_transposed, _, groups = options
        if groups <= 0 or min(*stride, *dilation) <= 0 or min(padding) < 0:
            raise RuntimeError(
                "strides, dilations and groups must be positive, and padding not negative"
            )
        inputs, outputs = (
            (w.shape[0], w.shape[1] * groups)
            if is_transposed
            else (w.shape[1] * groups, w.shape[0])
        )
        if x.ndim != w.ndim or x.shape[1] != inputs or w.shape[0] % groups:
            raise RuntimeError(
                f"Given groups={groups}, weight of size {list(w.shape)}, expected input"
                f"{list(x.shape)} to have {w.ndim} dimensions and {inputs} channels"
            )
        if bias is not None and bias.shape != (outputs,):
            raise RuntimeError(f"expected a bias of size [{outputs}], not {list(bias.shape)}")
        y = of_one_dtype(operator)(x, w, bias, *options)
        if 0 in y.shape[2:] and 0 not in x.shape[2:]:
            raise RuntimeError("Kernel size can't be greater than actual input size")
        return y

    return infer


@formula(aten.convolution.default, infer=_checked, is_product=True)
def _(y: Result, x: Operand, w: Operand, bias: Operand | None, *options: Any) -> None:
    *steps, is_transposed, _, groups = options
    (_grow if is_transposed else _shrink)(y, x, w, _Window.of(w, steps, groups), bias)


def _gradients(_: Operator) -> Kernel:
    def shapes(dy: Tensor, x: Tensor, w: Tensor, *options: Any) -> list[Tensor | None]:
        every = (torch.empty_like(x), torch.empty_like(w), dy.new_empty(dy.shape[1]))
        return [
            each if is_wanted else None for each, is_wanted in zip(every, options[-1], strict=True)
        ]

    return on_meta(shapes)


@formula(aten.convolution_backward.default, infer=_gradients, is_product=True)
def _(results: list[Result | None], dy: Operand, x: Operand, w: Operand, *options: Any) -> None:
    _, *steps, is_transposed, _, groups, _ = options
    (dx, dw, db), window = results, _Window.of(w, steps, groups)
    if dx:
        (_shrink if is_transposed else _grow)(dx, dy, w, window)
    if dw:
        _correlate(dw, *((x, dy) if is_transposed else (dy, x)), window)
    if db:
        b, o, *p = i = axes(dy.shape)
        db[o] = total(dy[i], b, p)
