"""Moves tensors between the client and the pool."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from . import _hooks
from ._lazy.stream import SMALL_BYTES, STREAM, translating
from ._lazy.values import Buffer, Layout, Value, buffer_of, tensor_for
from ._types import BY_NUMPY, Array, array_of, bytes_of, name_of

_PATIENCE_SECONDS = 2  # After which uploads show their progress.
_PAUSE_SECONDS = 1  # After which the next upload is the first of others.
_LONG_UPLOAD_BYTES = 1 << 30  # One that has a bar of its own.

# ---- To the pool ----


class _Uploads:
    """One bar for a run of uploads, such as a model's. Nobody says how many are to come."""

    def __init__(self) -> None:
        self._bar: tqdm[NoReturn] | None = None
        self._start = self._end = -float("inf")
        self._bytes = 0

    @contextlib.contextmanager
    def of(self, nbytes: int) -> Iterator[None]:
        if time.monotonic() - self._end > _PAUSE_SECONDS:
            self.close()
            self._start, self._bytes = time.monotonic(), 0
        yield
        self._end, self._bytes = time.monotonic(), self._bytes + nbytes
        if self._bar is None and self._end - self._start > _PATIENCE_SECONDS:
            self._bar = tqdm(desc="to tilepool", unit="B", unit_scale=True, initial=self._bytes)
        if self._bar is not None:
            self._bar.update(self._bytes - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


UPLOADS = _Uploads()


def _value_of(array: Array, is_weight: bool = False) -> Value:
    """The array is copied or sent before this returns."""
    value = Value(array.shape, BY_NUMPY[array.dtype])
    if not array.size or (not is_weight and STREAM.has_room_for(array.nbytes)):
        value.array = array.copy()
    else:
        with UPLOADS.of(array.nbytes):
            value.resident = STREAM.put(array, progress=array.nbytes > _LONG_UPLOAD_BYTES)
    return value


def value_of_bytes(raw: Tensor) -> Value:
    return _value_of(array_of(raw))


def upload(tensor: Tensor, is_weight: bool = False) -> Tensor:
    """A copy of a dense CPU tensor, with its strides. A batch waits to travel with its program."""
    is_weight = is_weight or isinstance(tensor, torch.nn.Parameter)
    tensor = tensor.detach().resolve_conj().resolve_neg()
    layout = Layout.of(tensor)._replace(offset=0)
    with STREAM.lock:
        array = (
            array_of(tensor.permute(layout.order())) if tensor.numel() else np.empty(0, np.uint8)
        )
        return tensor_for(_value_of(array, is_weight), layout)


# ---- From the pool ----


def bytes_on_client(storage: torch.UntypedStorage) -> Tensor:
    """A copy that the caller may change."""
    if not storage.nbytes():
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    with STREAM.lock:
        UPLOADS.close()
        value = storage.buffer.value
        array = STREAM.fetch(value)
    return bytes_of(array.copy() if array is value.array else array)


def view_on_client(raw: Tensor, like: Tensor) -> Tensor:
    view = torch.empty(0, dtype=like.dtype, device="cpu")
    view.set_(raw.untyped_storage(), like.storage_offset(), like.shape, like.stride())
    _hooks.copy_lazy_signs(like, view)
    return view


def download(tensor: Tensor) -> Tensor:
    """A copy on the CPU. It has the same strides, unless it is a small part of a large tensor."""
    if not tensor.numel():
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu")
    with STREAM.lock:
        value = buffer_of(tensor).value
        is_small_part = value.nbytes > max(SMALL_BYTES, 2 * tensor.nbytes) and value.array is None
        if not is_small_part or value.dtype != tensor.dtype or tensor.is_neg():
            return view_on_client(bytes_on_client(tensor.untyped_storage()), tensor)
        _, shape, strides, offset = Layout.of(tensor)
        with translating():
            array = STREAM.resident(value).view(shape, strides=strides, offset=offset).numpy()
    return bytes_of(array).view(tensor.dtype).view(shape)


# ---- Between dtypes ----


def reinterpreted(tensor: Tensor) -> Value:
    """Has the storage hold its bytes as elements of the tensor's dtype."""
    buffer: Buffer = buffer_of(tensor)
    old, name, itemsize = buffer.value, name_of(tensor.dtype), tensor.element_size()
    count = -(-old.nbytes // itemsize)
    is_whole = tensor.numel() == count and Layout.of(tensor).is_dense()
    new = Value(Layout.of(tensor).stored_shape() if is_whole else (count,), tensor.dtype)
    STREAM.epoch += 1
    if count and (old.array is not None or old.nbytes % itemsize):
        raw = bytes_of(STREAM.fetch(old))
        padded = torch.nn.functional.pad(raw, (0, count * itemsize - old.nbytes))
        new.array = array_of(padded.view(tensor.dtype)).reshape(new.shape)
    elif count:
        with translating():
            new.resident = STREAM.resident(old).view(new.shape, dtype=name)
        old.is_viewed = new.is_viewed = True
    buffer.hold(new)
    return new
