"""What a storage holds.

A `Value` never changes. Writing into a tensor gives its storage's `Buffer` another value, which all
views of it then see. So a copy is free, and a program is a graph with no hazards.
"""

from __future__ import annotations

import math
import weakref
from typing import NamedTuple

import torch

from ..._future import Promise
from ..._tensor import Tensor as Resident
from .. import _hooks
from .._errors import DeviceError
from .._types import Array


class Value:
    """A dense, row-major tensor with the bytes of a whole storage.

    With no `array`, `resident` or `error`, a pending node has yet to compute it.
    """

    __slots__ = ("array", "dtype", "error", "holders", "is_viewed", "resident", "sends", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: torch.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self.array: Array | None = None  # A copy on the client.
        self.resident: Resident | Promise | None = None
        self.error: DeviceError | None = None
        self.holders: list[weakref.ref[Buffer]] = []  # Some may have moved on.
        self.is_viewed = False  # Another value has its bytes on the server, as another dtype.
        self.sends = 0  # How many requests have carried the array.

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * int(self.dtype.itemsize)

    def is_held(self) -> bool:
        """Whether the user's program can still read it."""
        for holder in self.holders:
            if (buffer := holder()) is not None and buffer.value is self:
                return True
        return False

    def is_pending(self) -> bool:
        return self.resident is None and self.array is None and self.error is None


class Buffer:
    """Lives exactly as long as its storage."""

    __slots__ = ("__weakref__", "value")

    def __init__(self, value: Value) -> None:
        self.hold(value)

    def hold(self, value: Value) -> None:
        self.value = value
        if value.holders:
            kept = (each for each in value.holders if getattr(each(), "value", None) is value)
            value.holders = [each for each in kept if each() is not self]
        value.holders.append(weakref.ref(self))


class Layout(NamedTuple):
    """Where a tensor's elements lie in its storage."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @staticmethod
    def of(tensor: torch.Tensor) -> Layout:
        return Layout(tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset())

    def span(self) -> int:
        """How many elements a storage needs for it."""
        steps = zip(self.shape, self.strides, strict=True)
        last = self.offset + sum((size - 1) * stride for size, stride in steps)
        return 0 if 0 in self.shape else last + 1

    def order(self) -> list[int]:
        """The dimensions, from the outermost in memory."""
        return sorted(range(len(self.shape)), key=lambda d: -self.strides[d])

    def is_dense(self) -> bool:
        """Whether it has each of the storage's first elements once."""
        step = 1
        for d in reversed(self.order()):
            if self.shape[d] != 1 and self.strides[d] != step:
                return 0 in self.shape
            step *= self.shape[d]
        return self.offset == 0

    def stored_shape(self) -> tuple[int, ...]:
        """That of a value for a new storage."""
        if not self.is_dense():
            return (self.span(),)
        return tuple(self.shape[d] for d in self.order() if self.shape[d] != 1)

    def on_meta(self) -> torch.Tensor:
        flat = torch.empty(self.span(), dtype=self.dtype, device="meta")
        return flat.as_strided(self.shape, self.strides, self.offset)


def storage_for(value: Value, nbytes: int) -> torch.UntypedStorage:
    storage = _hooks.new_storage(nbytes)
    storage.buffer = Buffer(value)
    return storage


def tensor_for(value: Value, layout: Layout) -> torch.Tensor:
    return _hooks.new_tensor(storage_for(value, value.nbytes), *layout)


def buffer_of(tensor: torch.Tensor) -> Buffer:
    buffer: Buffer = tensor.untyped_storage().buffer
    return buffer
