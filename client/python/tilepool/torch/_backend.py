"""The backend of `torch.compile`. A graph is recorded once, and is then one request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _hooks
from ._hooks import NAME, Kernel, Operator
from ._kernels import fallback
from ._kernels.composite import Composite
from ._lazy.stream import STREAM
from ._types import Unsupported


def backend(graph: Any, examples: Sequence[Any]) -> Kernel:
    tensors = [each for each in examples if isinstance(each, Tensor)]
    has_weights = any(isinstance(each, torch.nn.Parameter) for each in tensors)
    if has_weights and all(each.is_cpu for each in tensors):
        fallback.warn("a compiled model", f'none of its tensors is on the pool: use .to("{NAME}")')
    return _hooks.compile_with(_compile, graph, examples)


def _devices_of(node: Any) -> set[str]:
    values = _hooks.tree_flatten(node.meta.get("val"))[0]
    return {value.device.type for value in values if isinstance(value, Tensor)}


def _is_repeatable(node: Any) -> bool:
    """Whether all that it does is either recorded, or the same each time."""
    if not isinstance(node.target, Operator):
        return not hasattr(node.target, "namespace")
    is_random = torch.Tag.nondeterministic_seeded in node.target.tags
    is_known = node.target.namespace in ("aten", "prims", NAME)
    return is_known and not (is_random and _devices_of(node) != {NAME})


def _compile(module: Any) -> Kernel:
    nodes = list(module.graph.nodes)
    if not any(NAME in _devices_of(node) for node in nodes):
        return module  # type: ignore[no-any-return]
    is_repeatable = all(map(_is_repeatable, nodes))
    recorded = Composite("a compiled graph", module.forward)

    def run(*arguments: Any) -> Any:
        # Were it joined to its neighbours, it would be planned again whenever their sizes changed.
        with STREAM.lock, _hooks.without_autocast(), torch.no_grad():
            STREAM.cut()
            try:
                results = (recorded if is_repeatable else module.forward)(*arguments)
            except Unsupported:  # An argument is complex, say.
                results = module.forward(*arguments)
            STREAM.cut_before_next()
        return results

    return run
