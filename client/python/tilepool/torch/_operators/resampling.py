"""Interpolations, paddings that repeat the tensor, and sampling at a grid of points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _hooks
from .._hooks import aten
from .._kernels.formula import on_meta
from .._kernels.table import differentiable, formula
from .._lowering import Axis, Index, Operand, Result, number, size, total
from .._types import Unsupported
from . import filters
from .common import wide
from .filters import Filter, Tap

# Of the sizes before and after, the scale factor if one was given, and `align_corners`.
Method = Callable[[int, int, float | None, bool], Filter]


def _step(inputs: int, outputs: int, factor: float | None, aligned: bool) -> float:
    """Between outputs, in inputs."""
    if aligned:
        return (inputs - 1) / (outputs - 1) if outputs > 1 else 0.0
    return 1 / factor if factor else inputs / outputs


def _nearest(inputs: int, outputs: int, factor: float | None, _: bool) -> Filter:
    if outputs in (inputs, 2 * inputs):
        return Filter(1, lambda p, _: Tap(p // (outputs // inputs)))
    step = _step(inputs, outputs, factor, False)
    return Filter(1, lambda p, _: Tap(f"floor({p} * {number(step)})"))


def _nearest_exact(inputs: int, outputs: int, factor: float | None, _: bool) -> Filter:
    step = _step(inputs, outputs, factor, False)
    return Filter(1, lambda p, _: Tap(f"floor(({p} + 0.5) * {number(step)})"))


def _triangle(distance: str) -> str:
    return f"maximum(1 - {distance}, 0)"


def _cubic(a: float) -> Callable[[str], str]:
    def weight(t: str) -> str:
        near = f"({a + 2} * {t} - {a + 3}) * {t} ** 2 + 1"
        far = f"((({t} - 5) * {t} + 8) * {t} - 4) * {a}"
        return f"where({t} < 1, {near}, where({t} < 2, {far}, 0))"

    return weight


def _interpolating(taps: int, weight: Callable[[str], str]) -> Method:
    def method(inputs: int, outputs: int, factor: float | None, aligned: bool) -> Filter:
        if inputs == outputs and taps == 2:
            return Filter(1, lambda p, _: Tap(p))
        step = _step(inputs, outputs, factor, aligned)

        def tap(p: Axis, r: Axis) -> Tap:
            centre = f"{p} * {number(step)}" if aligned else f"({p} + 0.5) * {number(step)} - 0.5"
            place = f"floor({centre}) + {r - (taps // 2 - 1)}"
            return Tap(place, weight(f"abs({place} - ({centre}))"))

        return Filter(taps, tap)

    return method


def _antialiased(radius: int, weight: Callable[[str], str]) -> Method:
    """When it shrinks, the filter stretches. Its weights inside the image add up to 1."""

    def method(inputs: int, outputs: int, factor: float | None, aligned: bool) -> Filter:
        step = _step(inputs, outputs, factor, aligned)
        stretch = max(step, 1.0)

        def tap(p: Axis, r: Axis) -> Tap:
            centre = f"({p} + 0.5) * {number(step)}"
            place = f"floor({centre} - {number(radius * stretch)} + 0.5) + {r}"
            share = weight(f"abs(({place} + 0.5 - {centre}) / {number(stretch)})")
            share = f"where(0 <= {place} < {size(inputs)}, {share}, 0)"
            return Tap(place, f"{share} / {total(share, r)}")

        return Filter(2 * math.ceil(radius * stretch) + 1, tap)

    return method


def _enter(name: str, rank: int, method: Method, has_corners: bool = True) -> None:
    def chosen(x: Operand, y: Operand, options: Sequence[Any]) -> list[Filter]:
        aligned, *factors = options if has_corners else (False, *options)
        sizes = zip(x.shape[2:], y.shape[2:], [*factors, *[None] * rank], strict=False)
        return [method(inputs, outputs, factor, aligned) for inputs, outputs, factor in sizes]

    @formula(getattr(aten, name).default)
    def _(y: Result, x: Operand, shape: list[int], *options: Any) -> None:
        if has_corners and not x.dtype.is_floating_point:
            raise Unsupported("its elements are integers")
        filters.apply(y, x, chosen(x, y, options))

    shapes = on_meta(lambda dy, outputs, inputs, *_: dy.new_empty(inputs))

    @formula(getattr(aten, f"{name}_backward").default, infer=lambda _: shapes)
    def _(dx: Result, dy: Operand, outputs: list[int], inputs: list[int], *options: Any) -> None:
        filters.apply_transposed(dx, dy, chosen(dx, dy, options))


def _reflected(index: Index, last: Index) -> Index:
    return Index(f"({last} - abs({last} - abs({index})))")


def _enter_padding(name: str, rank: int, place: Callable[[Index, Index], Index]) -> None:
    def along(before: int, inputs: int) -> Filter:
        return Filter(1, lambda p, _: Tap(place(p - size(before), size(inputs - 1))))

    def chosen(x: Operand, padding: list[int]) -> list[Filter]:
        return [*map(along, padding[-2::-2], x.shape[-rank:])]

    formula(getattr(aten, name).default)(
        lambda y, x, padding: filters.apply(y, x, chosen(x, padding))
    )
    formula(getattr(aten, f"{name}_backward").default)(
        lambda dx, dy, x, padding: filters.apply_transposed(dx, dy, chosen(x, padding))
    )


for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    _enter(f"upsample_nearest{_rank}d", _rank, _nearest, has_corners=False)
    _enter(f"_upsample_nearest_exact{_rank}d", _rank, _nearest_exact, has_corners=False)
    _enter(f"upsample_{_linear}{_rank}d", _rank, _interpolating(2, _triangle))
    _enter_padding(f"reflection_pad{_rank}d", _rank, _reflected)
    _enter_padding(f"replication_pad{_rank}d", _rank, lambda index, _: index)
_enter("upsample_bicubic2d", 2, _interpolating(4, _cubic(-0.75)))
_enter("_upsample_bilinear2d_aa", 2, _antialiased(1, _triangle))
_enter("_upsample_bicubic2d_aa", 2, _antialiased(2, _cubic(-0.5)))

# ---- Grids ----

_NEAREST, _ZEROS, _REFLECTION = 1, 0, 2


def _widened(sample: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A coordinate needs more than 16 bits."""
    return lambda x, grid, *options: sample(x, grid.to(wide(grid.dtype)), *options).to(x.dtype)


_sample_2d = _hooks.decompositions[aten.grid_sampler_2d.default]
differentiable(aten.grid_sampler_2d.default)(_widened(_sample_2d))


def _coordinate(unit: Tensor, extent: int, padding: int, aligned: bool) -> Tensor:
    low, span = (0.0, extent - 1) if aligned else (-0.5, extent)
    place = (unit + 1) / 2 * span + low
    if padding == _REFLECTION and span:
        place = span - ((place - low) % (2 * span) - span).abs() + low
    return place if padding == _ZEROS else place.clamp(0, extent - 1)


@differentiable(aten.grid_sampler_3d.default)
@_widened
def _(x: Tensor, grid: Tensor, mode: int, padding: int, aligned: bool) -> Tensor:
    if x.ndim != 5 or grid.shape[::4] != (len(x), 3) or mode > _NEAREST:
        raise RuntimeError(
            "grid_sampler_3d needs a grid of [N, D, H, W, 3], and has no bicubic mode"
        )
    extents, corners = x.shape[2:], []
    for unit, extent in zip(grid.unbind(-1)[::-1], extents, strict=True):
        place = _coordinate(unit, extent, padding, aligned)
        wholes = [place.round()] if mode == _NEAREST else [place.floor(), place.floor() + 1]
        weights = [1] if mode == _NEAREST else [wholes[1] - place, place - wholes[0]]
        corners.append(
            [
                (whole.long().clamp(0, extent - 1), weight * ((whole >= 0) & (whole < extent)))
                for whole, weight in zip(wholes, weights, strict=True)
            ]
        )
    batch = torch.arange(len(x), device=x.device).view(-1, 1, 1, 1)
    terms = (
        x[batch, :, d, h, w] * (wd * wh * ww).unsqueeze(-1)
        for (d, wd), (h, wh), (w, ww) in itertools.product(*corners)
    )
    return sum(terms, x.new_zeros(())).movedim(-1, 1).contiguous()
