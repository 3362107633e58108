"""A formula for some nodes, which serves all later ones that have the same forms and wiring."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._function import Function
from .forms import Step

# A loop that is unrolled in one program shows as a size that takes more values than these.
_MOST_OFFSETS = 4
_MOST_EXTENTS = 16


@dataclass
class Variant:
    """A program's text, with some sizes as inputs and the rest as literals."""

    text: str
    open_sizes: list[tuple[str, int]]  # Each one's name and position.
    runs: int = 0
    function: Function | None = None
    defaults: dict[str, Any] = field(default_factory=dict)  # The function's numbers and handles.


class Program:
    """Drops dead steps, writes in place where it can, and learns which sizes change."""

    def __init__(
        self,
        steps: Sequence[Step],
        sizes: Sequence[int],
        input_count: int,
        outputs: Sequence[int],
        spare: Collection[int],
    ) -> None:
        """The first slots are the inputs. Those that are `spare` may be overwritten."""
        firsts = [0]
        for step in steps:
            firsts.append(firsts[-1] + len(step.sizes))
        live = _live(steps, outputs)
        homes = _homes([steps[at] for at in live], input_count, outputs, spare)

        def name(slot: int) -> str:
            return f"t{homes.get(slot, slot)}"

        live = [
            at for at in live if not (steps[at].is_spare_copy and steps[at].tensors[0] in homes)
        ]
        self._text = "\n".join(
            steps[at].text.format(
                t=[name(slot) for slot in steps[at].tensors],
                s=[f"{{{position}}}" for position in range(firsts[at], firsts[at + 1])],
                n=[f"n{number}" for number in steps[at].numbers],
            )
            for at in live
        )
        used = {homes.get(slot, slot) for at in live for slot in steps[at].tensors}
        used.update(homes.get(slot, slot) for slot in outputs)
        self.inputs = [(name(slot), slot) for slot in range(input_count) if slot in used]
        self.written = {name(home) for home in homes.values() if home < input_count}
        self.outputs = [name(slot) for slot in outputs]
        numbers = sorted({number for at in live for number in steps[at].numbers})
        self.numbers = [(f"n{number}", number) for number in numbers]

        self._first_sizes = list(sizes)
        self._positions = [p for at in live for p in range(firsts[at], firsts[at + 1])]
        self._open = _unrolled([(steps[at], firsts[at]) for at in live], sizes)
        self._first = self._latest = self._variant()

    def variant_for(self, sizes: list[int]) -> Variant:
        """The first sizes keep their own, which is the fastest. Any that differ become inputs."""
        first = self._first_sizes
        if sizes == first:
            return self._first
        if changed := {p for p in self._positions if sizes[p] != first[p]} - self._open:
            self._open |= changed
            self._latest = self._variant()
        return self._latest

    def _variant(self) -> Variant:
        names = {position: f"s{position}" for position in sorted(self._open)}
        fields = (names.get(position, size) for position, size in enumerate(self._first_sizes))
        return Variant(self._text.format(*fields), [(name, at) for at, name in names.items()])


def _live(steps: Sequence[Step], outputs: Sequence[int]) -> list[int]:
    wanted = set(outputs)
    live = []
    for at in reversed(range(len(steps))):
        if steps[at].tensors[0] in wanted:
            wanted.update(steps[at].tensors)
            live.append(at)
    return live[::-1]


def _homes(
    steps: Sequence[Step], input_count: int, outputs: Sequence[int], spare: Collection[int]
) -> dict[int, int]:
    """For each spare copy that need not be made, the slot that is written instead."""
    last_use = {slot: at for at, step in enumerate(steps) for slot in step.tensors}
    last_use.update(dict.fromkeys(outputs, len(steps)))
    homes: dict[int, int] = {}
    for at, step in enumerate(steps):
        if step.is_spare_copy:
            copy, original = step.tensors
            if last_use[original] == at and (original >= input_count or original in spare):
                homes[copy] = homes.get(original, original)
    return homes


def _unrolled(steps: Sequence[tuple[Step, int]], sizes: Sequence[int]) -> set[int]:
    """The positions of the sizes that would take a kernel for each pass of a loop."""
    alike: defaultdict[tuple[str, int, bool], list[int]] = defaultdict(list)
    for step, first in steps:
        for place, is_extent in enumerate(step.sizes):
            alike[step.text, place, is_extent].append(first + place)
    return {
        position
        for (_, _, is_extent), positions in alike.items()
        if len({sizes[p] for p in positions}) > (_MOST_EXTENTS if is_extent else _MOST_OFFSETS)
        for position in positions
    }
