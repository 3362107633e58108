"""Cuts a long program whose sizes change into layers that are alike.

The server plans a program for each set of sizes. With a length that grows at every token, it then
plans one layer and not all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .forms import Form, Node

_LEAST_NODES = 200
_LEAST_LAYERS = 3
_LEAST_NODES_IN_LAYER = 16
_MOST_REMEMBERED = 256

Sizes = list[tuple[int, ...]]  # Of each node.


class Layers:
    def __init__(self) -> None:
        self._first_sizes: dict[tuple[Form, ...], Sizes] = {}

    def earlier_sizes(self, nodes: Sequence[Node]) -> Sizes | None:
        """Those that a long program first came with, unless it has them now."""
        if len(nodes) < _LEAST_NODES:
            return None
        if len(self._first_sizes) > _MOST_REMEMBERED:
            self._first_sizes.clear()
        sizes = [node.fragment.sizes for node in nodes]
        first = self._first_sizes.setdefault(tuple([node.fragment.form for node in nodes]), sizes)
        return None if first == sizes else first


def layer_ends(nodes: Sequence[Node]) -> list[int]:
    """The rarest product comes once in a layer. It is attention, if there is any."""
    products = Counter(node.fragment.form for node in nodes if node.fragment.is_product)
    repeated = [form for form, count in products.items() if count >= _LEAST_LAYERS]
    mark = min(repeated, key=products.__getitem__, default=None)
    ends = [0]
    for end, node in enumerate(nodes[:-1], 1):
        if node.fragment.form is mark and end - ends[-1] >= _LEAST_NODES_IN_LAYER:
            ends.append(end)
    return [*ends[1:], len(nodes)]
