"""A tensor that lives on the server."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dlpack, _dtypes, _framing, _indexing
from ._arrays import Assembly
from ._connection import Connection
from ._errors import ArgumentError, OperandError, integer, integers
from ._ledger import Claim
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
        "_claim",
        "_connection",
        "_device",
        "_dtype",
        "_handle",
        "_name",
        "_shape",
        "_strides",
    )

    # Between those of NumPy's scalars and arrays, so that a scalar leaves comparing to the tensor.
    __array_priority__ = -1.0

    def __init__(self, connection: Connection, message: pb.Tensor, held_bytes: int = 0) -> None:
        """Takes ownership of the handle. Tensors come from a pool's methods.

        `held_bytes` are those of the tensor that a view keeps alive.
        """
        self._connection = connection
        self._handle = message.handle
        self._dtype = _dtypes.BY_CODE[message.dtype]
        self._shape = tuple(message.shape[:])
        self._device, self._name = message.device, message.name
        self._strides = None if message.tiled else message.strides[:]  # Empty if row-major.
        self._as_input = "", b""  # The name that it last had in a request, and that part of it.
        self._claim: Claim | None = connection.ledger.claim(
            self, self._handle, held_bytes or self.nbytes
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype.numpy

    @property
    def device(self) -> str:
        return self._device

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def nbytes(self) -> int:
        """The bytes of its elements on the server, where types under 8 bits are packed."""
        return self._dtype.wire_bytes(self._shape)

    @property
    def name(self) -> str | None:
        """The name that it was put or got under. A view has none."""
        return self._name or None

    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
        return self.view(self._shape[::-1], strides=self._element_strides()[::-1])

    def numpy(self) -> NDArray[Any]:
        """Downloads the tensor into a new array."""
        return self._download(None)

    def free(self) -> None:
        """Gives the tensor up, with its name, and waits for the requests that are using it.

        Views and other handles keep its bytes alive. Freeing twice is no error.
        """
        if (claim := self._claim) is None:
            return
        if not self._connection.channel.closed:
            self._connection.await_submitted()
            request = pb.FreeRequest(handles=[self._handle])
            self._connection.channel.call("Free", request.SerializeToString())
        self._connection.ledger.release(claim)
        self._claim = None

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
        held_bytes = self._claim.size if self._claim else 0

        def send(number: int) -> Tensor:
            request.request_number = number
            response = self._connection.channel.call("View", request.SerializeToString())
            return Tensor(self._connection, pb.ViewResponse.FromString(response).tensor, held_bytes)

        return self._connection.numbered(send)

    def _element_strides(self) -> Sequence[int]:
        if self._strides is None:
            raise ArgumentError(
                "a tiled tensor has no strides to index or transpose by: "
                "use a formula, or the row-major copy that pool.put(tensor) makes"
            )
        return self._strides or _indexing.row_major(self._shape)

    def _item(self, kind: str) -> Any:
        if (count := math.prod(self._shape)) != 1:
            raise OperandError(f"{kind}() needs a tensor of one element, but {self} has {count}")
        return self.numpy().item()

    def _download(self, timeout: float | None) -> NDArray[Any]:
        self._connection.await_submitted(timeout)
        assembly = Assembly(self._dtype, self._shape)
        request = pb.DownloadRequest(handle=self._handle).SerializeToString()
        responses = self._connection.channel.download(request, self.nbytes, timeout)
        with contextlib.closing(responses):
            for response in responses:
                data = _framing.tail(response, (pb.DownloadResponse(), "data"))
                assembly.add(data or pb.DownloadResponse.FromString(response).data)
        return assembly.finish()

    def __len__(self) -> int:
        if not self._shape:
            raise OperandError("a tensor of rank 0 has no length")
        return self._shape[0]

    def __getitem__(self, index: Any) -> Tensor:
        """A view, by NumPy's basic indexing. One element is a view too, of rank 0."""
        shape, strides, offset = _indexing.select(self._shape, self._element_strides(), index)
        return self.view(shape, strides=strides, offset=offset)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._item("bool"))

    def __int__(self) -> int:
        return int(self._item("int"))

    def __float__(self) -> float:
        return float(self._item("float"))

    def _compare(self, other: object) -> Any:
        """Python would otherwise call a tensor unequal to every number."""
        if isinstance(other, numbers.Number | np.generic | list | tuple):
            raise OperandError(
                "a resident tensor cannot be compared with numbers: compare in a formula, "
                "or download it with float(tensor) or tensor.numpy()"
            )
        return NotImplemented

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare
    __hash__ = object.__hash__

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

    def __repr__(self) -> str:
        state = "" if self._claim else ", freed"
        return f"Tensor({self._dtype.name}{list(self._shape)}, {self._device}{state})"
