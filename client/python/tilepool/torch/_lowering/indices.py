"""Axes, and integer expressions of them.

PyTorch merges dimensions freely, as `linear` does with a batch's sequences. Dividing to undo that
would defeat fusion, so the axis that runs along such a dimension is split into parts instead.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple, Union

from .draft import current

Indexable = Union["Index", int, str]


class Index:
    """Arithmetic gives the language's text, without the terms that do nothing."""

    def __init__(self, text: object) -> None:
        self.text = str(text)

    @staticmethod
    def of(index: Indexable) -> Index:
        if isinstance(index, Index):
            return index
        return Index(index if isinstance(index, int) and index >= 0 else f"({index})")

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: Indexable) -> Index:
        other = Index.of(other)
        if "0" in (self.text, other.text):
            return other if self.text == "0" else self
        return Index(f"({self} + {other})")

    def __sub__(self, other: Indexable) -> Index:
        other = Index.of(other)
        return self if other.text == "0" else Index(f"({self} - {other})")

    def __mul__(self, other: Indexable) -> Index:
        other = Index.of(other)
        if self.text == "0" or other.text == "1":
            return self
        return other if self.text == "1" or other.text == "0" else Index(f"({self} * {other})")

    def __floordiv__(self, other: Indexable) -> Index:
        other = Index.of(other)
        return self if other.text == "1" or self.text == "0" else Index(f"({self} // {other})")

    def __mod__(self, other: Indexable) -> Index:
        other = Index.of(other)
        return Index(0 if other.text == "1" or self.text == "0" else f"({self} % {other})")

    def digit(self, inner: int, extent: int, whole: int) -> tuple[Index, Index | None]:
        """`self // inner % extent`, for an index below `whole`. And `extent`, if an axis has it."""
        if extent == whole:
            return self, None
        quotient = self if inner == 1 else self // size(inner)
        return (quotient if inner * extent == whole else quotient % size(extent)), None


def size(value: int) -> Index:
    """An integer that may differ between calls. It is a literal until it does."""
    return Index(current().size(value) if value else 0)


class Part(NamedTuple):
    """An axis of the formula."""

    name: str
    extent: int
    inner: int  # The product of the extents of the parts after it.
    extent_text: str


class Axis(Index):
    """It has no parts if its extent is 1, unless it is `whole`: then it always has one.

    The extent of a `fixed` one, such as a window's, is always compiled in.
    """

    def __init__(self, extent: int, *, whole: bool = False, fixed: bool = False) -> None:
        draft = current()
        self.extent, self._may_split = extent, not (whole or fixed)
        self._number = draft.axis_count
        draft.axis_count += 1
        inners = sorted({1, *draft.cuts[self._number]}, reverse=True)
        self.parts: list[Part] = []
        for outer, inner in itertools.pairwise([extent, *inners] if extent != 1 or whole else []):
            count = outer // inner
            text = str(count) if fixed else draft.size(count, is_extent=True)
            self.parts.append(Part(f"i{self._number}_{len(self.parts)}", count, inner, text))
        super().__init__(_joined(self.parts))

    @property
    def count(self) -> Index:
        """Its extent, in a statement that has it."""
        return _count(self.parts)

    def keep_parts(self) -> None:
        """What reads it from now on will not have it split."""
        self._may_split = False

    def digit(self, inner: int, extent: int, whole: int) -> tuple[Index, Index | None]:
        if whole != self.extent:
            return super().digit(inner, extent, whole)
        if extent == whole:
            return self, self.count
        if self._may_split and inner > 1:
            current().want_cut(self._number, inner)
        parts = [part for part in self.parts if inner <= part.inner < inner * extent]
        if parts and parts[-1].inner == inner and math.prod(p.extent for p in parts) == extent:
            return _joined(parts), _count(parts)
        return super().digit(inner, extent, whole)


def _joined(parts: Iterable[Part]) -> Index:
    index = Index(0)
    for part in parts:
        index = index * _count([part]) + Index(part.name)
    return index


def _count(parts: Iterable[Part]) -> Index:
    count = Index(1)
    for part in parts:
        count = count * Index(f"size({part.name})")
    return count


def axes(shape: Iterable[int], whole: Container[int] = (), fixed: bool = False) -> list[Axis]:
    """One for each dimension. Those at the places in `whole` are never split."""
    return [Axis(extent, whole=d in whole, fixed=fixed) for d, extent in enumerate(shape)]


def position(along: Sequence[Axis]) -> Index:
    """The number of a point, in row-major order."""
    return _joined(part for axis in along for part in axis.parts)
