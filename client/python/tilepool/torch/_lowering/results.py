"""A tensor that a lowering makes: all at once, or by writing into a copy of another."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence

import torch

from .._lazy.values import Layout
from .draft import BAD_INDEX, current
from .indices import Axis, Indexable, axes
from .operands import Operand, define


def stored(along: Sequence[Axis], text: str, dtype: torch.dtype) -> Operand:
    """A temporary. The server decides whether it is ever in memory."""
    return define(along, text, dtype)


def _names_in(text: str) -> set[str]:
    return set(re.findall(r"\bi\d+_\d+", text))


class Result(Operand):
    """It can be read once it has been made."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(-1, layout, (0,))

    def __setitem__(self, along: Axis | Sequence[Axis], text: str) -> None:
        """Axes that were reduced may stand for its dimensions of 1.

        One that is contiguous takes any axes with as many points as it has elements.
        """
        along = [along] if isinstance(along, Axis) else list(along)
        if self.is_empty:
            return
        matched = list(zip(along, self.shape, strict=False))
        if len(along) == self.ndim and all(n in (1, axis.extent) for axis, n in matched):
            own = [axis if axis.extent == n else Axis(1) for axis, n in matched]
            if math.prod(self.shape) == math.prod(axis.extent for axis in own):
                made = define(own, text, self.dtype, self.layout.order())
                self.slot, self.base, self._homes = made.slot, made.base, made._homes
                return
        assert self.layout.on_meta().is_contiguous(), self.layout
        assert math.prod(axis.extent for axis in along) == math.prod(self.shape), self.layout
        self.assign_in_memory_order(along, text)

    def assign_in_memory_order(self, along: Sequence[Axis], text: str) -> None:
        """Its elements are the points of the axes, in the order in which both are stored."""
        if not self.is_empty:
            self.slot, self.base = (made := define(along, text, self.dtype)).slot, made.base

    def start(self, first: Operand | str, plain: Collection[int] = ()) -> None:
        """Gives it its elements before the writes, whose indices along `plain` are checked."""
        if self.is_empty:
            return
        if isinstance(first, Operand) and self._is_like(first) and first.is_plain(plain):
            self.start_from_value_of(first)
        else:
            i = axes(self.shape, whole=plain)
            self[i] = first if isinstance(first, str) else first[i]

    def start_from_value_of(self, first: Operand) -> None:
        """Copies the whole value that `first` views, unless nothing else will read that."""
        i = axes(first.base, whole=range(len(first.base)))
        text = f"<t{first.slot}>[{', '.join(map(str, i)) or '()'}]"
        self.slot, self.base = define(i, text, self.dtype, is_spare_copy=True).slot, first.base
        self._homes = first._homes

    def write(
        self,
        along: Sequence[Axis],
        indices: Sequence[Indexable],
        text: str,
        how: str = "=",
        where: str | None = None,
    ) -> None:
        """For each point of `along`. `how` is `=`, `+=`, `maximum` or `minimum`."""
        if any(axis.extent == 0 for axis in along):
            return
        if self.is_empty:
            raise IndexError("an index is out of range for a dimension of size 0")

        # An axis can be given its extent only where it stands alone on the left. The rest take
        # theirs from temporaries, and the statement must read no tensor that would disagree.
        def exact(text: str, dtype: torch.dtype) -> str:
            own = [axis for axis in along if _names_in(str(axis)) & _names_in(text)]
            return define(own, text, dtype)[own] if "<t" in text else text

        parts = {part.name: part for axis in along for part in axis.parts}
        given = [
            exact(str(index), torch.int64) if "<t" in str(index) else index for index in indices
        ]
        place = [str(index) for index in self.place(given)]
        is_summed = how == "+=" and self.dtype.is_floating_point
        kind = torch.promote_types(self.dtype, torch.float32) if is_summed else self.dtype
        value = define(along, text, kind)[along]
        for name in sorted(parts.keys() - _names_in(" ".join(place))):
            place[0] += f" + 0 * {name}"
        target = f"<t{self.slot}>[{', '.join(place) or '()'}]"
        if how.endswith("imum"):
            how, value = "=", f"{how}({target}, {value})"
        left = ", ".join(f"{i}:{parts[i].extent_text}" if i in parts else i for i in place)
        right = value if where is None else f"where({exact(where, torch.bool)}, {value})"
        current().add(f"<t{self.slot}>[{left or '()'}] {how} {right}")

    def scatter(
        self,
        along: Sequence[Axis],
        indices: Sequence[Indexable],
        text: str,
        how: str = "=",
        where: str | None = None,
    ) -> None:
        """A write at indices that the user gave, which may be out of range."""
        current().checks = BAD_INDEX
        self.write(along, indices, text, how, where)

    def _is_like(self, other: Operand) -> bool:
        steps = zip(self.shape, self.layout.strides, other.layout.strides, strict=True)
        return (
            (other.dtype, other.shape) == (self.dtype, self.shape)
            and math.prod(other.base) == math.prod(self.shape)
            and all(extent == 1 or ours == theirs for extent, ours, theirs in steps)
        )
