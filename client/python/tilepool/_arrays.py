"""Arrays to and from their bytes on the wire: row-major, little-endian and packed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dlpack, _pytorch
from ._dtypes import BY_CODE, Dtype
from ._errors import ArgumentError, Error
from ._proto import tilepool_pb2 as pb

CHUNK_BYTES = 1 << 20


def as_array(value: Any, what: str) -> NDArray[Any]:
    """`value` as a plain ndarray, without a copy if it already is a tensor of some library."""
    try:
        if _pytorch.is_tensor(value):
            value = _pytorch.exportable(value)
        elif hasattr(value, "__dask_graph__"):
            value = value.compute()  # Its __array__ would drop a mask.
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            return _dlpack.to_array(value)
        if not isinstance(value, list | tuple):
            value = np.asanyarray(value)  # What a netCDF variable gives is masked, say.
        if not _has_masked(value):
            return np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{what} cannot be read as an array on the CPU: {error}") from error
    raise ArgumentError(
        f"{what} has masked elements, and a tensor has no mask: fill them with .filled(value), "
        "and pass np.ma.getmaskarray() of it as another input if a formula should leave them out"
    )


def _has_masked(value: Any) -> bool:
    """Whether the array, or one in these nested lists, has an element that its mask hides."""
    if isinstance(value, np.ndarray):
        mask = getattr(value, "mask", None)
        return mask is not None and value.dtype.names is None and bool(np.any(mask))
    if not isinstance(value, list | tuple) or set(map(type, value)) <= {bool, int, float}:
        return False
    return any(map(_has_masked, value))


def chunks(array: NDArray[Any], dtype: Dtype) -> Iterator[memoryview]:
    """The array's wire bytes, in pieces of at most CHUNK_BYTES. No more is copied at a time."""
    per_byte = max(8 // dtype.bits, 1)
    left_over = np.empty(0, np.uint8)  # Packed values that did not fill a byte.
    for slab in _slabs(array):
        data = np.ascontiguousarray(slab, dtype.numpy).reshape(-1).view(np.uint8)
        if per_byte > 1:
            codes = np.concatenate([left_over, data])
            whole = len(codes) - len(codes) % per_byte
            data, left_over = _pack(codes[:whole], dtype.bits), codes[whole:]
        if len(data):
            yield data.data
    if len(left_over):
        yield _pack(np.pad(left_over, (0, per_byte - len(left_over))), dtype.bits).data


def _slabs(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views of at most CHUNK_BYTES each, which together hold the elements in row-major order."""
    if array.nbytes <= CHUNK_BYTES:
        yield array
    elif rows := CHUNK_BYTES // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield array[start : start + rows]
    else:
        for row in array:
            yield from _slabs(row)


def _pack(codes: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    per_byte = 8 // bits
    packed = np.zeros(len(codes) // per_byte, np.uint8)
    for position in range(per_byte):
        packed |= (codes[position::per_byte] & (2**bits - 1)) << position * bits
    return packed


class Assembly:
    """An array that is filled, in order, by pieces of its wire bytes."""

    def __init__(self, dtype: Dtype, shape: Sequence[int]) -> None:
        self._dtype = dtype
        self._array = np.empty(shape, dtype.numpy)
        self._unfilled = self._array.reshape(-1).view(np.uint8)

    def add(self, data: bytes | memoryview) -> None:
        source = np.frombuffer(data, np.uint8)
        bits = self._dtype.bits
        per_byte = max(8 // bits, 1)
        count = len(source) * per_byte
        target, self._unfilled = self._unfilled[:count], self._unfilled[count:]
        if per_byte > 1:
            for position in range(per_byte):
                codes = target[position::per_byte]
                codes[:] = (source[: len(codes)] >> position * bits) & (2**bits - 1)
        else:
            # Any byte but 0 is true on the wire, while NumPy counts on 1.
            target[:] = source != 0 if self._dtype.code == pb.DTYPE_BOOL else source

    def finish(self) -> NDArray[Any]:
        if len(self._unfilled):
            raise Error("DATA_LOSS", "the server sent only part of an array")
        return self._array


def from_message(message: pb.Array) -> NDArray[Any]:
    """A writable array, from a message that holds all of its data."""
    dtype = BY_CODE[message.dtype]
    if dtype.bits > 8:  # The common case of a small call, which counts microseconds.
        return np.ndarray(message.shape[:], dtype.numpy, bytearray(message.data))
    assembly = Assembly(dtype, message.shape[:])
    assembly.add(message.data)
    return assembly.finish()
