"""A computation in its serialized form.

A small call has microseconds to spend here. Serialized messages that are joined parse as their
merge, so a request is put together from pieces, most of which are cached.
"""

from __future__ import annotations

import functools
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _dtypes, _framing, _partitioning
from ._dtypes import Dtype
from ._errors import ArgumentError, names, text
from ._future import Future, Promise
from ._partitioning import Partitioning
from ._proto import tilepool_pb2 as pb
from ._space import Space
from ._tensor import Tensor

Inputs = Mapping[str, Any]
SpaceLike = Space | Mapping[str, int]
Deferred = list[tuple[str, NDArray[Any], Dtype]]
Partitionings = Partitioning | Mapping[str, Partitioning]

_MOST_FORMULA_BYTES = 12 << 20
_CACHED_PIECES = 1024
_MOST_CACHED_FORMULA = 1 << 20
_NO_RESIDENTS: dict[str, Tensor] = {}


class Compiled(NamedTuple):
    """What stands for a function's formula, options and other inputs in a request."""

    piece: bytes
    residents: dict[str, Tensor]  # By handle.


class Request:
    """A formula, its inputs and its options.

    Arrays travel inside the message until they would pass `room` bytes. The rest are `deferred`.
    It waits for the futures among the inputs, unless it `takes_promises`: then it lists them.
    """

    __slots__ = (
        "_by_handle",
        "_inherited",
        "_needs_server",
        "_pieces",
        "_residents",
        "deferred",
        "promises",
    )

    def __init__(
        self,
        session: str,
        formula: str | Compiled,
        inputs: Inputs | None,
        room: int = _arrays.CHUNK_BYTES,
        takes_promises: bool = False,
    ) -> None:
        self.deferred: Deferred = []
        self._residents: list[Tensor] = []  # Held, so that none is freed meanwhile.
        self._by_handle: dict[str, Tensor] = {}
        self.promises: list[tuple[str, Promise]] = []
        if isinstance(formula, str):
            head, self._inherited = _formula_piece(session, formula), _NO_RESIDENTS
        elif isinstance(formula, Compiled):
            head, self._inherited = formula
        else:
            raise ArgumentError(f"the formula must be a string, not {type(formula).__name__}")
        self._needs_server = not isinstance(formula, str)
        self._pieces = pieces = [head]
        if inputs is None:
            return
        if not hasattr(inputs, "items"):
            raise ArgumentError(f"inputs must be a dict by name, not {type(inputs).__name__}")
        for name, value in inputs.items():
            if type(value) is np.ndarray:
                room -= self._add_array(name, value, room)
            elif isinstance(value, Tensor):
                self._residents.append(value)
                last_name, part = value._as_input
                if last_name != name or not part:
                    value._as_input = name, (part := _handle_piece(name, value._handle))
                pieces.append(part)
            elif isinstance(value, (float, int, np.generic)):
                pieces.append(_number_piece(name, value))
            elif isinstance(value, (Future, Promise)):
                promise = value if isinstance(value, Promise) else Promise(value)
                if takes_promises:
                    self.promises.append((text(name, "an input's name"), promise))
                elif isinstance(result := promise.wait(), Tensor):
                    self._residents.append(result)
                    pieces.append(_handle_piece(name, result._handle))
                else:
                    room -= self._add_array(name, result, room)
            else:
                room -= self._add_array(name, _arrays.as_array(value, f"input {name}"), room)

    def set_options(
        self,
        space: SpaceLike | None,
        partitioning: Partitionings | None,
        outputs: Iterable[str] | None,
        keep: bool | Iterable[str],
        device: str | None,
        tf32: bool,
    ) -> None:
        self._needs_server |= keep is not False
        if keep is True:
            self._pieces.append(_KEEP_ALL)
        elif keep is not False:
            self._pieces.append(_keep_piece(keep))
        if space is not None:
            space = space if isinstance(space, Space) else Space(space)
            self._pieces.append(piece(space=space._message))
        if partitioning is not None:
            self._pieces.append(_partitioning_piece(partitioning))
        if outputs is not None:
            self._pieces.append(piece(outputs=outputs))
        if device is not None:
            self._pieces.append(piece(device=text(device, "device")))
        if tf32:
            self._pieces.append(piece(tf32=True))

    @property
    def is_stateless(self) -> bool:
        """Whether it uses and leaves nothing on the server."""
        return not (self._needs_server or self._residents or self.promises)

    def serialize(self, number: int = 0) -> bytes:
        """As a RunRequest. The other calls' first messages begin with the same field."""
        return b"".join([*self._pieces, _NUMBER_HEAD, number.to_bytes(8, "little")])

    def resident(self, handle: str) -> Tensor | None:
        """The input that has that handle, if any."""
        self._by_handle = self._by_handle or {each._handle: each for each in self._residents}
        found = self._by_handle.get(handle)
        return self._inherited.get(handle) if found is None else found

    def hold(self, promised: Any) -> None:
        """Counts a promised result among the inputs."""
        if isinstance(promised, Tensor):
            self._residents.append(promised)

    def compiled(self, function: str, session: str) -> Compiled:
        """Once the server has made a function of this request."""
        residents = {each._handle: each for each in self._residents}
        return Compiled(piece(function=function, session=session), residents)

    def array_bytes(self) -> int:
        """About how much memory its arrays take on the server."""
        return sum(map(len, self._pieces)) + sum(array.nbytes for _, array, _ in self.deferred)

    def _add_array(self, name: str, array: NDArray[Any], room: int) -> int:
        """Returns how much of the room the array took."""
        head, dtype, size, plain = _array_head(name, array.dtype, array.shape)
        if size > room:
            message = pb.Array(dtype=dtype.code, shape=array.shape)
            self._pieces.append(piece(inputs=[pb.Input(name=name, array=message)]))
            self.deferred.append((name, array, dtype))
            return 0
        self._pieces += head, array.tobytes() if plain else b"".join(_arrays.chunks(array, dtype))
        return size


def piece(**fields: Any) -> bytes:
    return pb.RunRequest(computation=pb.Computation(**fields)).SerializeToString()


_KEEP_ALL = piece(keep_all=True)
_NUMBER_HEAD = piece(request_number=1)[:-8]  # A fixed64 is its 8 bytes.


def _keep_piece(keep: Any) -> bytes:
    if isinstance(keep, np.bool_ | int | None):
        return _KEEP_ALL if keep else b""
    return piece(keep=names(keep, "keep"))


def _partitioning_piece(partitioning: Partitionings) -> bytes:
    if not isinstance(partitioning, Mapping):
        return piece(partitioning=_partitioning.to_message(partitioning))
    by_result = {
        text(name, "a result's name"): _partitioning.to_message(each)
        for name, each in partitioning.items()
    }
    return piece(partitionings=by_result)


def _formula_piece(session: str, formula: str) -> bytes:
    is_long = len(formula) > _MOST_CACHED_FORMULA
    return (_make_formula_piece if is_long else _cached_formula_piece)(session, formula)


def _make_formula_piece(session: str, formula: str) -> bytes:
    # The server checks this too, but gRPC would not let a much longer one reach it.
    if (size := len(text(formula, "the formula").encode())) > _MOST_FORMULA_BYTES:
        raise ArgumentError(f"the formula is {size} bytes of text, and the limit is 12 MiB")
    return piece(formula=formula, session=session)


_cached_formula_piece = functools.lru_cache(_CACHED_PIECES // 8)(_make_formula_piece)


def _handle_piece(name: str, handle: str) -> bytes:
    return piece(inputs=[pb.Input(name=text(name, "an input's name"), handle=handle)])


@functools.lru_cache(_CACHED_PIECES)
def _array_head(
    name: str, numpy_dtype: np.dtype[Any], shape: tuple[int, ...]
) -> tuple[bytes, Dtype, int, bool]:
    """What precedes the data; its type and size; and whether NumPy's bytes are the wire's."""
    dtype = _dtypes.lookup(numpy_dtype, f"input {name}")
    size = dtype.wire_bytes(shape)
    head = _framing.head(
        size,
        (pb.RunRequest(), "computation"),
        (pb.Computation(), "inputs"),
        (pb.Input(name=text(name, "an input's name")), "array"),
        (pb.Array(dtype=dtype.code, shape=shape), "data"),
    )
    return head, dtype, size, numpy_dtype == dtype.numpy and dtype.bits >= 8


def _number_piece(name: str, number: Any) -> bytes:
    request = pb.RunRequest()
    message = request.computation.inputs.add(name=text(name, "an input's name"))
    if isinstance(number, float):
        message.real = number
    elif isinstance(number, (bool, np.bool_)):
        message.condition = bool(number)
    elif isinstance(number, np.floating) or (
        not isinstance(number, numbers.Integral)
        and _dtypes.lookup(number.dtype, f"input {name}").is_float
    ):
        message.real = float(number)
    elif -(2**63) <= (whole := int(number)) < 2**63:
        message.integer = whole
    elif 0 < whole < 2**64:
        message.large_integer = whole
    else:
        raise ArgumentError(f"input {name} is an integer that does not fit 64 bits")
    return request.SerializeToString()
