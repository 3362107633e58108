"""Nodes that go to the server as one request: what they read, store and may overwrite."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from .forms import Node, Scalar, joined
from .program import Program
from .values import Value


class Batch:
    def __init__(
        self,
        nodes: Sequence[Node],
        is_read_later: Callable[[Value], bool],
        is_in_use: Callable[[Value], bool],
    ) -> None:
        """`is_in_use` says whether a request that is under way reads a value."""
        self.nodes = nodes
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []
        self.sizes: list[int] = []
        self.earlier_sizes: Sequence[Sequence[int]] | None = None  # Of each node, in a past run.
        self.numbers: list[Scalar] = []
        self._spare: list[Value] = []
        # This loop runs for every operator of every pass.
        key: list[Hashable] = []
        places: dict[Value, int] = {}
        checked: list[Value] = []
        for fragment, inputs, outputs, numbers, _ in nodes:
            key.append(fragment.form)
            self.sizes += fragment.sizes
            self.numbers += numbers
            for value in inputs:
                if (place := places.get(value)) is None:
                    place = places[value] = len(places)
                    self.inputs.append(value)
                key.append(place)
            key.append(len(numbers))
            for value in outputs:
                places[value] = len(places)
                if value.is_held() or is_read_later(value):
                    self.outputs.append(value)
            if fragment.checks:
                checked += outputs
            if fragment.form.overwrites:
                self._spare += (inputs[slot] for slot in fragment.form.overwrites)
        if checked:
            used = {value for node in nodes for value in node.inputs}.union(self.outputs)
            self.outputs += (value for value in checked if value not in used)
        self._spare = [
            value
            for value in self._spare
            if not (value.is_pending() or value.is_viewed or value.is_held())
            and not (is_read_later(value) or is_in_use(value))
        ]
        ends = (tuple(map(places.__getitem__, each)) for each in (self.outputs, self._spare))
        self.key = (*key, *ends)

    def program(self) -> Program:
        form = joined("", self.nodes, self.inputs, self.outputs).form
        spare = set(self._spare)
        slots = {slot for slot, value in enumerate(self.inputs) if value in spare}
        sizes = [size for each in self.earlier_sizes or [self.sizes] for size in each]
        return Program(form.steps, sizes, len(self.inputs), form.outputs, slots)
