"""Reads a small call's response without parsing it, if it begins as an earlier one did."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _framing
from ._dtypes import BY_CODE
from ._proto import tilepool_pb2 as pb

_MOST_FORMS = 256
_MOST_BYTES = 1 << 16

# By a response's length: all of it before the elements, and the array that those make.
_forms: dict[int, tuple[bytes, str, tuple[int, ...], np.dtype[Any]]] = {}


def read(response: bytes) -> dict[str, Any] | None:
    """The results of a serialized RunResponse, or None if it has to be parsed."""
    if form := _forms.get(len(response)):
        head, name, shape, dtype = form
        if response.startswith(head):
            return {name: np.ndarray(shape, dtype, bytearray(response[len(head) :]))}
    return None


def learn(response: bytes, message: pb.RunResponse) -> None:
    """Remembers its form, if it is one small array whose bytes are NumPy's."""
    if len(response) in _forms or len(response) > _MOST_BYTES or len(message.results) != 1:
        return
    result = message.results[0]
    if not result.HasField("array") or (dtype := BY_CODE[result.array.dtype]).bits <= 8:
        return
    array = result.array
    head = _framing.head(
        len(array.data),
        (pb.RunResponse(), "results"),
        (pb.Result(name=result.name), "array"),
        (pb.Array(dtype=array.dtype, shape=array.shape), "data"),
    )
    if response == head + array.data:
        if len(_forms) >= _MOST_FORMS:
            _forms.clear()
        _forms[len(response)] = head, result.name, tuple(array.shape), dtype.numpy
