"""A tensor that a lowering reads: a view of some value."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import torch

from .._lazy.values import Layout
from .._types import Unsupported, name_of
from .draft import BAD_INDEX, current
from .indices import Axis, Index, Indexable, axes, size

_MOST_DIMENSIONS = 16

Indices = Indexable | Sequence[Indexable]


class Piece(NamedTuple):
    """Part of a view's dimension, each step along which adds to the value's indices."""

    extent: int
    steps: tuple[tuple[int, int], ...]  # A dimension of the value, and how much.


class Operand:
    """Indices broadcast as in PyTorch: the last go with the last dimensions."""

    def __init__(self, slot: int, layout: Layout, base: tuple[int, ...]) -> None:
        """`base` is the shape of the value in that slot."""
        self.slot, self.base = slot, base
        self._take(layout)

    def _take(self, layout: Layout) -> None:
        self.layout, self.dtype, self.shape = layout, layout.dtype, layout.shape
        self.type, self.ndim = name_of(layout.dtype), len(layout.shape)
        self.is_empty = 0 in layout.shape
        self._homes: dict[int, int] = {}  # For a dimension of 1, the value's that stands for it.

    def __getitem__(self, indices: Indices) -> str:
        if self.is_empty:
            return f"{self.type}(0)"
        return f"<t{self.slot}>[{', '.join(map(str, self.place(indices))) or '()'}]"

    def padded(self, indices: Indices, dims: Collection[int], fill: str = "0") -> str:
        """Along `dims`, an index that is out of range gives `fill`."""
        if self.is_empty:
            return f"{self.type}({fill})"
        return f"pad({self.plain(dims)[indices]}, {fill})" if dims else self[indices]

    def checked(self, indices: Indices, dims: Collection[int], cause: str = BAD_INDEX) -> str:
        """Along `dims`, an index that is out of range fails the request."""
        if any(self.shape[d] == 0 for d in dims):
            raise IndexError("an index is out of range for a dimension of size 0")
        current().checks = cause
        return self.plain(dims)[indices]

    def view(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Operand:
        return Operand(self.slot, Layout.of(change(self.layout.on_meta())), self.base)

    def plain(self, dims: Collection[int]) -> Operand:
        """This or a copy, in which each of `dims` is exactly one dimension of the value."""
        if self.is_empty or self.is_plain(dims):
            return self
        i = axes(self.shape, whole=dims)
        return define(i, self[i], self.dtype, self.layout.order())

    def is_plain(self, dims: Collection[int]) -> bool:
        if (pieces := self._pieces()) is None:
            return False
        homes = [[(d, 1) for d in range(len(self.base)) if self.base[d] == n] for n in self.shape]
        return all(
            d in self._homes
            or (len(pieces[d]) == 1 and any(pieces[d][0].steps == (home,) for home in homes[d]))
            for d in dims
        )

    def place(self, indices: Indices) -> list[Index]:
        """The value's indices."""
        given = [indices] if isinstance(indices, Index | int | str) else indices
        own = [Index.of(index) for index in given[len(given) - self.ndim :]]
        if (pieces := self._pieces()) is None:
            return self._place_by_division(own)
        terms: list[list[tuple[int, Index, Index | None, int]]] = [[] for _ in self.base]
        for d, index in enumerate(own):
            inner = 1
            for extent, steps in pieces[d]:
                digit, count = index.digit(inner, extent, self.shape[d])
                for home, step in steps:
                    terms[home].append((step, digit, count, extent))
                inner *= extent
            if d in self._homes:
                terms[self._homes[d]].append((1, index, None, 1))
        origin = _digits(self.layout.offset, self.base)
        return [_sum(each) + size(start) for each, start in zip(terms, origin, strict=True)]

    def _place_by_division(self, indices: Sequence[Index]) -> list[Index]:
        flat = size(self.layout.offset)
        for index, extent, stride in zip(indices, self.shape, self.layout.strides, strict=True):
            flat += index * size(stride if extent != 1 else 0)
        whole = math.prod(self.base)
        inners = (math.prod(self.base[d + 1 :]) for d in range(len(self.base)))
        return [flat.digit(inner, n, whole)[0] for inner, n in zip(inners, self.base, strict=True)]

    def _pieces(self) -> list[list[Piece]] | None:
        """Of each dimension, from the innermost. None if indices would carry into one another."""
        room = [
            n - 1 - at
            for n, at in zip(self.base, _digits(self.layout.offset, self.base), strict=True)
        ]
        pieces: list[list[Piece]] = []
        for left, stride in zip(self.shape, self.layout.strides, strict=True):
            pieces.append([])
            while left > 1 and stride > 0:
                steps = tuple((d, n) for d, n in enumerate(_digits(stride, self.base)) if n)
                extent = min(left, *(room[d] // step + 1 for d, step in steps))
                if extent == 1 or left % extent:
                    return None
                for d, step in steps:
                    room[d] -= (extent - 1) * step
                pieces[-1].append(Piece(extent, steps))
                left, stride = left // extent, stride * extent  # noqa: PLW2901
        return pieces


def _digits(offset: int, base: tuple[int, ...]) -> list[int]:
    digits = []
    for extent in reversed(base[1:]):
        offset, digit = divmod(offset, extent)
        digits.append(digit)
    return [offset, *reversed(digits)] if base else []


def _sum(terms: list[tuple[int, Index, Index | None, int]]) -> Index:
    """A step that spans the axes inside it is written with their sizes, which the server knows."""
    total, spans = Index(0), {1: Index(1)}
    for step, index, count, extent in sorted(terms, key=lambda term: term[0]):
        factor = spans.get(step) or size(step)
        total = index * factor + total
        if count is not None:
            spans[step * extent] = factor * count
    return total


def define(
    along: Sequence[Axis],
    text: str,
    dtype: torch.dtype,
    order: Sequence[int] | None = None,
    is_spare_copy: bool = False,
) -> Operand:
    """A new value. `order` has the axes from the outermost in memory."""
    order = range(len(along)) if order is None else order
    parts = [part for d in order for part in along[d].parts]
    if len(parts) > _MOST_DIMENSIONS:
        raise Unsupported(f"a tensor has more than {_MOST_DIMENSIONS} dimensions")
    strides, step = [0] * len(along), 1
    for d in reversed(order):
        strides[d], step = step, step * along[d].extent
    layout = Layout(dtype, tuple(axis.extent for axis in along), tuple(strides))
    made = Operand(current().new_slot(), layout, tuple(part.extent for part in parts))
    for d, axis in enumerate(along):
        if axis.extent == 1 and axis.parts:
            made._homes[d] = parts.index(axis.parts[0])
    if not made.is_empty:
        left = ", ".join(f"{part.name}:{part.extent_text}" for part in parts) or "()"
        current().add(f"<t{made.slot}>[{left}]: {made.type} = {text}", is_spare_copy)
    return made
