"""The statements that a lowering has made so far.

Tensors, sizes and numbers stand in its text as marks, such as `<t3>`. Each statement's marks become
the fields of a `Step`.
"""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .._lazy.forms import Form, Scalar, Step

_MARK = re.compile(r"<([tsn])(\d+)>")
BAD_INDEX = "an index is out of range"
_MOST_CUTS = 6  # A statement has few axes to spare.

# For each axis, by its number, the extents of the inner parts that it is split at.
Cuts = defaultdict[int, set[int]]


class Draft:
    def __init__(self, inputs: int, numbers: int, cuts: Cuts | None = None) -> None:
        """It follows `cuts`. With none, it splits no axis, and notes where that would help."""
        self.cuts: Cuts = cuts or defaultdict(set)
        self.wanted_cuts: Cuts = defaultdict(set)
        self.constants: list[Scalar] = []  # The numbers that follow the call's own.
        self.seeds: list[int] = []
        self.checks = ""
        self.axis_count = 0
        self.sizes: list[int] = []  # Of the steps, in order.
        self._input_count = self._slot_count = inputs
        self._number_count = numbers
        self._marked_sizes: list[tuple[int, bool]] = []
        self._steps: list[Step] = []

    def new_slot(self) -> int:
        self._slot_count += 1
        return self._slot_count - 1

    def size(self, value: int, is_extent: bool = False) -> str:
        self._marked_sizes.append((value, is_extent))
        return f"<s{len(self._marked_sizes) - 1}>"

    def constant(self, value: Scalar, is_seed: bool = False) -> str:
        place = self._number_count + len(self.constants)
        self.constants.append(value)
        if is_seed:
            self.seeds.append(place)
        return f"<n{place}>"

    def want_cut(self, axis: int, inner: int) -> None:
        cuts = self.wanted_cuts[axis]
        fits = all(inner % cut == 0 or cut % inner == 0 for cut in cuts)
        if fits and sum(map(len, self.wanted_cuts.values())) < _MOST_CUTS:
            cuts.add(inner)

    def add(self, statement: str, is_spare_copy: bool = False) -> None:
        found: dict[str, dict[int, int]] = {"t": {}, "s": {}, "n": {}}

        def field(mark: re.Match[str]) -> str:
            places = found[mark[1]]
            return f"{{{mark[1]}[{places.setdefault(int(mark[2]), len(places))}]}}"

        text = _MARK.sub(field, statement)
        sizes = [self._marked_sizes[mark] for mark in found["s"]]
        self.sizes += (value for value, _ in sizes)
        kinds = tuple(is_extent for _, is_extent in sizes)
        self._steps.append(Step(text, tuple(found["t"]), kinds, tuple(found["n"]), is_spare_copy))

    def form(self, outputs: Sequence[int]) -> tuple[Form, list[int]]:
        """And the inputs that it reads, which are its first slots."""
        used = {slot for step in self._steps for slot in step.tensors}
        read = sorted(slot for slot in used if slot < self._input_count)
        slots = [0] * self._slot_count
        for new, old in enumerate(sorted(used)):
            slots[old] = new
        steps = [step.moved(slots, 0) for step in self._steps]
        return Form.of(steps, len(read), [slots[slot] for slot in outputs]), read


_drafts: list[Draft] = []


@contextlib.contextmanager
def drafting(draft: Draft) -> Iterator[Draft]:
    _drafts.append(draft)
    try:
        yield draft
    finally:
        _drafts.pop()


def current() -> Draft:
    return _drafts[-1]
