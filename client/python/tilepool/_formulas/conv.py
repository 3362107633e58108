"""PyTorch's convolutions in one, two and three dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._errors import ArgumentError, integer, integers
from .._space import Space
from .formula import Formula, annotation, element, numbered, operand

PerDimension = int | Sequence[int]


def conv(
    x: Any,
    w: Any,
    bias: Any,
    stride: PerDimension,
    padding: PerDimension | str,
    dilation: PerDimension,
    groups: int,
) -> Formula:
    x, w = operand(x, "x"), operand(w, "w")
    shapes = f"conv of x {x.shape} and w {w.shape}"
    rank = len(w.shape) - 2
    if not 1 <= rank <= 3 or len(x.shape) - rank not in (1, 2):
        raise ArgumentError(
            f"{shapes}: w must be [out, in / groups, 1 to 3 window dimensions], and x [batch, in,"
            " as many dimensions], with or without the batch"
        )
    strides = _per_dimension(stride, rank, "stride", least=1)
    dilations = _per_dimension(dilation, rank, "dilation", least=1)
    spans = [step * (taps - 1) + 1 for step, taps in zip(dilations, w.shape[2:], strict=True)]
    margins = _margins(padding, spans, strides)

    places, taps = numbered("p", rank), numbered("r", rank)
    extents, window = {}, []
    for i, (before, after) in enumerate(margins):
        padded = before + x.shape[i - rank] + after
        if not 1 <= spans[i] <= padded:
            raise ArgumentError(f"{shapes}: the window is empty, or larger than the padded input")
        extents[places[i]] = (padded - spans[i]) // strides[i] + 1
        index = f"{_times(strides[i], places[i])} + {_times(dilations[i], taps[i])}"
        window.append(f"{index} - {before}" if before else index)

    batch = ["n"] * (len(x.shape) - rank - 1)
    channel = _channel(x.shape[-rank - 1], w.shape, integer(groups, "groups"), shapes)
    read = element("x", [*batch, channel, *window])
    if any(map(any, margins)):
        read = f"pad({read})"
    value = f"sum({read} * {element('w', ['o', 'c', *taps])}, c, {', '.join(taps)})"
    inputs = {"x": x, "w": w}
    if bias is not None:
        inputs["bias"] = bias = operand(bias, "bias")
        if bias.shape != w.shape[:1]:
            raise ArgumentError(f"{shapes}: bias must be {w.shape[:1]}, not {bias.shape}")
        value += " + bias[o]"
    result = element("y", [*batch, "o", *places]) + annotation(inputs.values())
    return Formula(f"{result} = {value}", inputs, Space(extents))


def _times(factor: int, axis: str) -> str:
    return axis if factor == 1 else f"{factor} * {axis}"


def _per_dimension(value: PerDimension, rank: int, what: str, least: int) -> tuple[int, ...]:
    values = integers(value, what)
    if len(values) not in (1, rank) or min(values) < least:
        raise ArgumentError(f"conv: {what} is one or {rank} integers from {least} up, not {value}")
    return values * (rank // len(values))


def _margins(
    padding: PerDimension | str, spans: list[int], strides: tuple[int, ...]
) -> list[tuple[int, int]]:
    """The zeros before and after each dimension."""
    if not isinstance(padding, str):
        return [(each, each) for each in _per_dimension(padding, len(spans), "padding", least=0)]
    if padding == "valid":
        return [(0, 0)] * len(spans)
    if padding != "same":
        raise ArgumentError(f"conv: padding is integers, 'same' or 'valid', not {padding!r}")
    if max(strides) > 1:
        raise ArgumentError("conv: padding='same' needs a stride of 1")
    return [((span - 1) // 2, span // 2) for span in spans]


def _channel(channels: int, weights: tuple[int, ...], groups: int, shapes: str) -> str:
    """The input channel that output channel `o` reads as its `c`th."""
    outputs, per_group = weights[:2]
    if groups < 1 or outputs % groups:
        raise ArgumentError(f"{shapes}: groups={groups} must divide the {outputs} output channels")
    if channels != groups * per_group:
        raise ArgumentError(
            f"{shapes}: with groups={groups}, x needs {groups * per_group} channels, not {channels}"
        )
    if groups == 1:
        return "c"
    group = "o" if outputs == groups else f"o // {outputs // groups}"
    return group if per_group == 1 else f"{group} * {per_group} + c"
