"""What a call's recorded statements depend on. This is on the path of every operator."""

from __future__ import annotations

from collections.abc import Container, Iterable
from math import isfinite
from typing import Any

import torch
from torch import Tensor

from .._lazy.forms import Scalar
from .._lazy.stream import STREAM
from .._lazy.values import Value
from .._transfers import reinterpreted
from .._types import Unsupported

_NUMBERS = (float, int, bool)
_MOST_KEYED_ELEMENTS = 16


class Arguments:
    """Equal keys mean equal statements, over these values and numbers."""

    __slots__ = ("key", "numbers", "on_cpu", "tensors", "values")

    def __init__(
        self, args: Iterable[Any], kwargs: dict[str, Any], inputs: Container[int | str] = ()
    ) -> None:
        """Numbers at the positions or names in `inputs` are not in the key."""
        self.key: list[Any] = [torch.get_default_dtype()]
        self.tensors: list[Tensor] = []
        self.values: list[Value] = []
        self.numbers: list[Scalar] = []
        self.on_cpu: list[Tensor] = []
        for position, argument in enumerate(args):
            self._add(argument, position in inputs)
        for name, argument in kwargs.items():
            self.key.append(name)
            self._add(argument, name in inputs)

    def _add(self, argument: Any, is_input: bool) -> None:
        kind = type(argument)
        if kind in _NUMBERS:
            if is_input and isfinite(argument):
                self.key.append(kind)
                self.numbers.append(argument)
            else:
                self.key.append(argument if kind is int else repr(argument))
        elif isinstance(argument, Tensor):
            try:
                value = argument.untyped_storage().buffer.value
            except (AttributeError, NotImplementedError):
                self._add_foreign(argument, is_input)
                return
            if value.dtype is not argument.dtype:
                value = reinterpreted(argument)
            self.tensors.append(argument)
            self.values.append(value)
            view = argument.shape, argument.stride(), argument.storage_offset()
            self.key.append((view, value.shape, value.dtype))
        elif isinstance(argument, list | tuple):
            self.key.append((len(argument),))
            for each in argument:
                self._add(each, False)
        elif kind is complex:
            raise Unsupported("the server does not compute with complex numbers")
        else:
            self.key.append(argument)

    def _add_foreign(self, tensor: Tensor, is_input: bool) -> None:
        if not tensor.is_cpu or tensor.layout != torch.strided:
            raise mismatch(tensor)
        self.on_cpu.append(tensor)
        self.key.append((tensor.dtype, tensor.shape))
        if tensor.ndim == 0:
            self._add(tensor.item(), is_input)
        elif tensor.numel() <= _MOST_KEYED_ELEMENTS:
            self.key.append(repr(tensor.tolist()))
        else:
            self.key.append(object())
            STREAM.epoch += 1


def mismatch(tensor: Tensor) -> RuntimeError:
    return RuntimeError(
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"tilepool:0 and {tensor.device}!"
    )
