"""What a formula's names stand for, and where its blocks run."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as da

from ._servers import Servers
from ._syntax import dropped_axes, name_of, operands_of

CONSTANTS = {"inf", "nan", "pi"}


class Scope:
    """`arrays` grows by each statement's result, and by what is merged across chunks."""

    def __init__(
        self,
        formula: str,
        inputs: Mapping[str, Any],
        servers: Servers,
        dynamic: Sequence[str] | None,
        tf32: bool,
    ) -> None:
        self.arrays: dict[str, Any] = {
            name: value for name, value in inputs.items() if isinstance(value, da.Array)
        }
        self.numbers = {name: value for name, value in inputs.items() if name not in self.arrays}
        self.servers, self.dynamic, self.tf32 = servers, dynamic, tf32
        self._taken = {*inputs, *re.split(r"[^\w\x80-\U0010ffff]+", formula)}

    def new_name(self, stem: str) -> str:
        count = 1
        while (name := f"{stem}_{count}") in self._taken:
            count += 1
        self._taken.add(name)
        return name

    def add(self, stem: str, array: Any) -> str:
        """Gives the array a name that formulas can read it by."""
        self.arrays[name := self.new_name(stem)] = array
        return name

    def shape(self, tensor: str) -> tuple[int, ...]:
        return tuple(self.arrays[tensor].shape)

    def is_scalar(self, name: str) -> bool:
        return name in self.numbers or (name in self.arrays and not self.shape(name))

    def axis(self, node: ast.expr) -> str:
        """The axis that the node names, if it names one."""
        name = name_of(node)
        return "" if name in CONSTANTS or self.is_scalar(name) else name

    def free_axes(self, node: ast.expr) -> list[str]:
        """Those that the value varies along, in their order in the text."""
        if axis := self.axis(node):
            return [axis]
        axes = [axis for operand in operands_of(node) for axis in self.free_axes(operand)]
        reduced = dropped_axes(node)
        return [axis for axis in dict.fromkeys(axes) if axis not in reduced]
