"""The conversations about resident tensors: puts, names and what is stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from . import _arrays, _dtypes, _framing
from ._connection import Connection
from ._progress import progress_bar
from ._proto import tilepool_pb2 as pb
from ._tensor import Tensor

# Gives a tensor's wire bytes from the start, in pieces of at most CHUNK_BYTES.
Chunks = Callable[[], Iterable[bytes | memoryview]]


def copy(connection: Connection, start: pb.PutStart) -> Tensor:
    """`start` names the tensor to copy."""
    return _put(
        connection,
        start,
        lambda: connection.channel.call("Put", pb.PutRequest(start=start).SerializeToString()),
    )


def upload_array(
    connection: Connection, start: pb.PutStart, array: NDArray[Any], progress: bool
) -> Tensor:
    dtype = _dtypes.lookup(array.dtype, "the array")
    start.array.dtype = dtype.code
    start.array.shape.extend(array.shape)
    size = dtype.wire_bytes(array.shape)
    with progress_bar(progress, "put") as report:
        return upload(
            connection,
            start,
            lambda: _arrays.chunks(array, dtype),
            lambda sent: report(sent / size),
        )


def upload(
    connection: Connection, start: pb.PutStart, chunks: Chunks, report: Callable[[int], object]
) -> Tensor:
    """`chunks` has the data of `start.array`. If it is long, `report` hears how much has gone."""
    size = _dtypes.BY_CODE[start.array.dtype].wire_bytes(start.array.shape)

    def in_parts() -> Iterator[bytes]:
        yield pb.PutRequest(start=start).SerializeToString()
        sent = 0
        for data in chunks():
            yield _framing.head(len(data), (pb.PutRequest(), "data")) + data
            sent += len(data)
            report(sent)

    def send() -> bytes:
        if size > _arrays.CHUNK_BYTES:
            (response,) = connection.channel.stream("Put", in_parts)
            return response
        path = (pb.PutRequest(), "start"), (start, "array"), (pb.Array(), "data")
        data = b"".join(chunks())
        return connection.channel.call("Put", _framing.head(len(data), *path) + data)

    return _put(connection, start, send)


def _put(connection: Connection, start: pb.PutStart, send: Callable[[], bytes]) -> Tensor:
    def put(number: int) -> Tensor:
        start.request_number = number
        return Tensor(connection, pb.PutResponse.FromString(send()).tensor)

    return connection.numbered(put)


def get(connection: Connection, name: str) -> Tensor:
    session = connection.session()

    def send(number: int) -> Tensor:
        request = pb.GetTensorRequest(name=name, session=session, request_number=number)
        response = connection.channel.call("GetTensor", request.SerializeToString())
        return Tensor(connection, pb.GetTensorResponse.FromString(response).tensor)

    return connection.numbered(send)


def save(connection: Connection, names: Sequence[str]) -> None:
    connection.await_submitted()
    connection.channel.call("Save", pb.SaveRequest(names=names).SerializeToString())


def restore(connection: Connection, name: str) -> Tensor:
    session = connection.session()

    def send(number: int) -> Tensor:
        request = pb.RestoreRequest(name=name, session=session, request_number=number)
        response = connection.channel.call("Restore", request.SerializeToString())
        return Tensor(connection, pb.RestoreResponse.FromString(response).tensor)

    return connection.numbered(send)


def remove(connection: Connection, names: Sequence[str]) -> None:
    """Unlike `Tensor.free`, this works on a name whose file is too damaged to give a handle."""
    connection.channel.call("Free", pb.FreeRequest(names=names).SerializeToString())


def list_tensors(connection: Connection) -> list[pb.Tensor]:
    tensors: list[pb.Tensor] = []
    while True:
        request = pb.ListTensorsRequest(after=tensors[-1].name if tensors else "")
        response = connection.channel.call("ListTensors", request.SerializeToString())
        page = pb.ListTensorsResponse.FromString(response)
        tensors += page.tensors
        if not page.has_more:
            return tensors
