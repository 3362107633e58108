"""Pooling by the maximum and by the average, over fixed and adaptive windows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .._hooks import aten
from .._kernels.formula import on_meta
from .._kernels.table import formula
from .._lowering import Axis, Index, Operand, Result, axes, lowest, number, reduced, size
from .._types import Unsupported
from . import filters
from .common import each_of
from .filters import Filter, Tap


class _Window(NamedTuple):
    """Along one dimension."""

    taps: int
    stride: int
    padding: int
    dilation: int = 1

    def place(self, p: Index, r: Index) -> Index:
        return p * self.stride + r * self.dilation - self.padding


def _windows(
    rank: int,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    *_: Any,
) -> list[_Window]:
    options = (each_of(option, rank) for option in (kernel, stride or kernel, padding, dilation))
    return [_Window(*each) for each in zip(*options, strict=True)]


def _fixed(window: _Window, inputs: int) -> Filter:
    return Filter(
        window.taps,
        lambda p, r: Tap(window.place(p, r), counts=f"0 <= {window.place(p, r)} < {size(inputs)}"),
    )


def _adaptive(inputs: int, outputs: int) -> Filter:
    def tap(p: Axis, r: Axis) -> Tap:
        start = p * size(inputs) // size(outputs)
        end = ((p + 1) * size(inputs) + size(outputs - 1)) // size(outputs)
        return Tap(start + r, f"1 / {end - start}", f"{start + r} < {end}")

    return Filter(-(-inputs // outputs) + (inputs % outputs != 0), tap)


def _adaptives(x: Operand, y: Operand, rank: int) -> list[Filter]:
    return [_adaptive(*sizes) for sizes in zip(x.shape[-rank:], y.shape[-rank:], strict=True)]


# ---- Maxima ----


def _places_of_maxima(places: Result, x: Operand, i: list[Axis], windows: Sequence[Filter]) -> None:
    """`argmax` takes one axis, so a window's points are numbered."""
    rank = len(windows)
    dims = range(x.ndim - rank, x.ndim)

    def taps(point: Index) -> list[Tap]:
        inners = (math.prod(each.taps for each in windows[d + 1 :]) for d in range(rank))
        steps = zip(windows, i[-rank:], inners, strict=True)
        return [each.tap(p, point // inner % each.taps) for each, p, inner in steps]  # type: ignore[arg-type]

    w = Axis(math.prod(each.taps for each in windows), whole=True, fixed=True)
    element = x.padded([*i[:-rank], *(tap.place for tap in taps(w))], dims)
    best = reduced("argmax", element, w, where=" and ".join(tap.counts for tap in taps(w)))
    flat = Index(0)
    for tap, extent in zip(taps(Index(best)), x.shape[-rank:], strict=True):
        flat = flat * size(extent) + tap.place
    places[i] = str(flat)


def _maxima(results: list[Result], x: Operand, i: list[Axis], windows: Sequence[Filter]) -> None:
    (y, places), rank = results, len(windows)
    _places_of_maxima(places, x, i, windows)
    y[i] = x.padded([*i[:-rank], *_unravelled(places[i], x, rank)], range(x.ndim - rank, x.ndim))


def _enter_maximum(rank: int) -> None:
    @formula(getattr(aten, f"max_pool{rank}d_with_indices").default)
    def _(results: list[Result], x: Operand, *options: Any) -> None:
        (y, places), windows = results, _windows(rank, *options)
        i, r = axes(y.shape), axes((each.taps for each in windows), fixed=True)
        at = [*i[:-rank], *map(_Window.place, windows, i[-rank:], r)]
        y[i] = reduced("max", x.padded(at, range(x.ndim - rank, x.ndim), lowest(x.dtype)), r)
        _places_of_maxima(places, x, i, [*map(_fixed, windows, x.shape[-rank:])])

    @formula(getattr(aten, f"adaptive_max_pool{rank}d").default)
    def _(results: list[Result], x: Operand, *_: Any) -> None:
        _maxima(results, x, axes(results[0].shape), _adaptives(x, results[0], rank))

    @formula(getattr(aten, f"fractional_max_pool{rank}d").default)
    def _(
        results: list[Result], x: Operand, kernel: list[int], _: list[int], samples: Operand
    ) -> None:
        i = axes(results[0].shape)

        def window(dim: int, taps: int) -> Filter:
            last, count = x.shape[dim - rank] - taps, results[0].shape[dim - rank]
            step = number(last / max(count - 1, 1))
            u = samples[[0, *i[:-rank], 1 - dim if rank == 2 else dim]]
            start = "where({0} == {1}, {2}, i64(({0} + {3}) * {4}) - i64({3} * {4}))"
            return Filter(
                taps,
                lambda p, r: Tap(
                    r + start.format(p, size(count - 1), size(last), u, step), counts="True"
                ),
            )

        _maxima(results, x, i, [*map(window, range(rank), each_of(kernel, rank))])

    kinds = (
        f"max_pool{rank}d_with_indices",
        f"adaptive_max_pool{rank}d",
        f"fractional_max_pool{rank}d",
    )

    like_input = on_meta(lambda dy, x, *_: torch.empty_like(x))

    @formula(
        *(getattr(aten, f"{kind}_backward").default for kind in kinds), infer=lambda _: like_input
    )
    def _(dx: Result, dy: Operand, x: Operand, *options: Any) -> None:
        i, places = axes(dy.shape), options[-1]
        dx.start("0", range(x.ndim - rank, x.ndim))
        dx.write(i, [*i[:-rank], *_unravelled(places[i], x, rank)], dy[i], "+=")


def _unravelled(place: str, x: Operand, rank: int) -> list[Index]:
    shape = x.shape[-rank:]
    return [Index(place) // size(math.prod(shape[d + 1 :])) % size(shape[d]) for d in range(rank)]


# ---- Averages ----


def _averages(
    x: Operand,
    rank: int,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> list[Filter]:
    def average(dim: int, window: _Window) -> Filter:
        inputs = x.shape[dim - rank]

        def tap(p: Axis, r: Axis) -> Tap:
            start, margin = window.place(p, Index(0)), window.padding * counts_padding
            end = f"minimum({start + window.taps}, {size(inputs + margin)})"
            count = f"{end} - maximum({start}, {-margin})"
            weight = f"1 / ({count})" if divisor is None else str(number(1 if dim else 1 / divisor))
            return _fixed(window, inputs).tap(p, r)._replace(weight=weight)

        return Filter(window.taps, tap)

    return [average(*each) for each in enumerate(_windows(rank, kernel, stride, padding))]


def _enter_average(rank: int) -> None:
    @formula(getattr(aten, f"avg_pool{rank}d").default)
    def _(y: Result, x: Operand, *options: Any) -> None:
        if not x.dtype.is_floating_point:
            raise Unsupported("its elements are integers")
        filters.apply(y, x, _averages(x, rank, *options))

    @formula(getattr(aten, f"avg_pool{rank}d_backward").default)
    def _(dx: Result, dy: Operand, x: Operand, *options: Any) -> None:
        filters.apply_transposed(dx, dy, _averages(x, rank, *options))

    @formula(getattr(aten, f"_adaptive_avg_pool{rank}d").default)
    def _(y: Result, x: Operand, *_: Any) -> None:
        filters.apply(y, x, _adaptives(x, y, rank))

    @formula(getattr(aten, f"_adaptive_avg_pool{rank}d_backward").default)
    def _(dx: Result, dy: Operand, x: Operand) -> None:
        filters.apply_transposed(dx, dy, _adaptives(x, dy, rank))


for _rank in (2, 3):
    _enter_maximum(_rank)
    _enter_average(_rank)
