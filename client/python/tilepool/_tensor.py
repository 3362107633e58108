"""A tensor that lives on the server."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dlpack, _dtypes, _framing
from ._arrays import Assembly
from ._connection import Connection
from ._errors import ArgumentError, integer, integers
from ._proto import tilepool_pb2 as pb

Tiles = Sequence[Sequence[int]]


def tile_messages(tiles: Tiles | None) -> list[pb.Tile]:
    if tiles is None:
        return []
    if not isinstance(tiles, Iterable) or not all(isinstance(tile, Iterable) for tile in tiles):
        raise ArgumentError(f"tiles is a list of tuples of edges, such as [(8, 4)], not {tiles!r}")
    return [pb.Tile(edges=integers(tile, "a tile's edge")) for tile in tiles]


class Tensor:
    """A resident tensor. Unless it has a name, it goes when it is collected or its pool closes."""

    __slots__ = (
        "__weakref__",
        "_as_input",
        "_connection",
        "_device",
        "_dtype",
        "_handle",
        "_held_bytes",
        "_owned",
        "_shape",
    )

    def __init__(self, connection: Connection, message: pb.Tensor) -> None:
        """Takes ownership of the handle. Tensors come from a pool's methods."""
        self._connection = connection
        self._handle = message.handle
        self._dtype = _dtypes.BY_CODE[message.dtype]
        self._shape = tuple(message.shape[:])
        self._device = message.device
        self._held_bytes = self._dtype.wire_bytes(self._shape)
        self._owned = True
        self._as_input = "", b""  # The name that it last had in a request, and that part of it.

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype.numpy

    @property
    def device(self) -> str:
        return self._device

    def numpy(self) -> NDArray[Any]:
        """Downloads the tensor into a new array."""
        return self._download(None)

    def free(self) -> None:
        """Gives the tensor up, with its name, and waits for the requests that are using it.

        Views and other handles keep its bytes alive. Freeing twice is no error.
        """
        if self._owned and not self._connection.channel.closed:
            request = pb.FreeRequest(handles=[self._handle])
            self._connection.channel.call("Free", request.SerializeToString())
        self._owned = False

    def view(
        self,
        shape: int | Sequence[int],
        *,
        dtype: DTypeLike | None = None,
        strides: Sequence[int] | None = None,
        offset: int = 0,
        tiles: Tiles | None = None,
    ) -> Tensor:
        """Another tensor over the same bytes, which it keeps alive.

        `strides` and `offset` count elements of `dtype`, sub-byte ones too. A view that overlaps
        itself is read-only.
        """
        request = pb.ViewRequest(
            handle=self._handle,
            shape=integers(shape, "an extent"),
            dtype=None if dtype is None else _dtypes.lookup(dtype, "the view").code,
            strides=None if strides is None else integers(strides, "a stride"),
            offset=integer(offset, "the offset"),
            tiles=tile_messages(tiles),
            session=self._connection.prepare(),
        )
        if strides is not None and len(request.strides) != len(request.shape):
            raise ArgumentError(f"the shape {shape} needs a stride per dimension, not {strides}")
        response = self._connection.channel.call("View", request.SerializeToString())
        view = Tensor(self._connection, pb.ViewResponse.FromString(response).tensor)
        view._held_bytes = self._held_bytes
        return view

    def _download(self, timeout: float | None) -> NDArray[Any]:
        assembly = Assembly(self._dtype, self._shape)
        request = pb.DownloadRequest(handle=self._handle).SerializeToString()
        responses = self._connection.channel.stream("Download", request, timeout)
        with contextlib.closing(responses):
            for response in responses:
                data = _framing.tail(response, (pb.DownloadResponse(), "data"))
                assembly.add(data or pb.DownloadResponse.FromString(response).data)
        return assembly.finish()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a resident tensor cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("a resident tensor cannot be exported without a copy")
        if self._dtype.bits < 8:
            raise BufferError(f"DLPack cannot carry {self._dtype.name}: use numpy(), or cast it")
        return _dlpack.to_capsule(self.numpy(), **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CPU  # Where the download will be.

    def __reduce__(self) -> NoReturn:
        # A copy would be a second owner of the handle.
        raise TypeError("a Tensor cannot be copied or pickled: use pool.put(tensor) or numpy()")

    def __del__(self) -> None:
        if getattr(self, "_owned", False):  # Unset if __init__ was interrupted.
            self._connection.drop(self._handle, self._held_bytes)

    def __repr__(self) -> str:
        state = "" if self._owned else ", freed"
        return f"Tensor({self._dtype.name}{list(self._shape)}, {self._device}{state})"
