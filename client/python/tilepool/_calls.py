"""The conversations with a server: runs in one call or over a stream, plans, puts, listings."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

from numpy.typing import NDArray

from . import _arrays, _dtypes, _framing, _plan
from ._arrays import Assembly
from ._connection import Connection
from ._progress import progress_bar
from ._proto import tilepool_pb2 as pb
from ._request import Request
from ._tensor import Tensor

Results = dict[str, Any]  # Arrays and tensors, by name.


@dataclass(frozen=True, eq=False)
class Block:
    """A finished box of a result: `result[block.index] = block.array`."""

    name: str
    index: tuple[slice, ...]
    array: NDArray[Any]


def run_whole(connection: Connection, request: Request, timeout: float | None) -> Results:
    """Serves a request that has no deferred array."""
    deadline = None if timeout is None else time.monotonic() + timeout
    response = connection.run(request.serialize(), timeout, request.only_reads)
    results: Results = {}
    oversized = []
    for result in pb.RunResponse.FromString(response).results[:]:
        kind = result.WhichOneof("value")
        if kind == "array":
            results[result.name] = _arrays.from_message(result.array)
        elif kind == "tensor":
            results[result.name] = _tensor(connection, request, result.tensor)
        else:  # Owned before any download starts, so that it is freed even if one fails.
            results[result.name] = Tensor(connection, result.oversized)
            oversized.append(result.name)
    for name in oversized:
        tensor = results[name]
        results[name] = tensor._download(None if deadline is None else deadline - time.monotonic())
        tensor.free()
    return results


def run_in_chunks(
    connection: Connection, request: Request, timeout: float | None, progress: bool
) -> Results:
    results: Results = {}

    def take_chunk(response: bytes) -> bool:
        """Parsing would copy the data twice more. It is most likely the latest array's."""
        name = next(reversed(results), "")
        path = (pb.RunStreamResponse(), "chunk"), (pb.Chunk(name=name), "data")
        if data := _framing.tail(response, *path):
            results[name].add(data)
        return bool(data)

    responses = _converse(connection, request, timeout, progress, False, take_chunk)
    with contextlib.closing(responses):
        for response in responses:
            if response.HasField("chunk"):
                results[response.chunk.name].add(response.chunk.data)
            elif response.result.HasField("tensor"):
                results[response.result.name] = _tensor(connection, request, response.result.tensor)
            elif response.result.HasField("array"):
                array = response.result.array
                results[response.result.name] = Assembly(
                    _dtypes.BY_CODE[array.dtype], array.shape[:]
                )
    return {
        name: result.finish() if isinstance(result, Assembly) else result
        for name, result in results.items()
    }


def run_in_blocks(
    connection: Connection, request: Request, timeout: float | None, progress: bool
) -> Generator[Block, None, None]:
    with contextlib.closing(_converse(connection, request, timeout, progress, True)) as responses:
        for response in responses:
            if response.HasField("block"):
                block = response.block
                array = _arrays.from_message(block.array)
                index = tuple(
                    slice(start, start + extent)
                    for start, extent in zip(block.origin, array.shape, strict=True)
                )
                yield Block(block.name, index, array)


def explain(connection: Connection, request: Request, timeout: float | None) -> _plan.Plan:
    response = connection.channel.call("Explain", request.serialize(), timeout)
    return _plan.from_message(pb.ExplainResponse.FromString(response).plan)


def tune(
    connection: Connection, request: Request, seconds: float, timeout: float | None, progress: bool
) -> _plan.Plan:
    def requests() -> Iterator[bytes]:
        start = pb.TuneStart(seconds=seconds, progress=progress)
        start.MergeFromString(request.serialize())
        yield pb.TuneRequest(start=start).SerializeToString()
        yield from _deferred_chunks(request, pb.TuneRequest())

    response = pb.TuneResponse()
    responses = connection.channel.stream("Tune", requests, timeout)
    with progress_bar(progress, "tune") as report, contextlib.closing(responses):
        for response in map(pb.TuneResponse.FromString, responses):
            if response.HasField("progress"):
                report(response.progress)
    return _plan.from_message(response.plan)


def put(
    connection: Connection, start: pb.PutStart, array: NDArray[Any] | None, progress: bool
) -> Tensor:
    """`array` has the data of `start.array`, or is None where `start` names a tensor to copy."""
    with progress_bar(progress, "put") as report:

        def requests() -> Iterator[bytes]:
            yield pb.PutRequest(start=start).SerializeToString()
            if array is not None:
                dtype, sent = _dtypes.BY_CODE[start.array.dtype], 0
                for data in _arrays.chunks(array, dtype):
                    yield _framing.head(len(data), (pb.PutRequest(), "data")) + data
                    sent += len(data)
                    report(sent / dtype.wire_bytes(array.shape))

        response = connection.channel.upload("Put", requests)
    return Tensor(connection, pb.PutResponse.FromString(response).tensor)


def list_tensors(connection: Connection) -> list[pb.Tensor]:
    tensors: list[pb.Tensor] = []
    while True:
        request = pb.ListTensorsRequest(after=tensors[-1].name if tensors else "")
        response = connection.channel.call("ListTensors", request.SerializeToString())
        page = pb.ListTensorsResponse.FromString(response)
        tensors += page.tensors
        if not page.has_more:
            return tensors


def _tensor(connection: Connection, request: Request, message: pb.Tensor) -> Tensor:
    """A handle has one owner, so a result that is a resident input is that same object."""
    return request.resident(message.handle) or Tensor(connection, message)


def _deferred_chunks(
    request: Request, envelope: pb.RunStreamRequest | pb.TuneRequest
) -> Iterator[bytes]:
    for name, array, dtype in request.deferred:
        path = (envelope, "chunk"), (pb.Chunk(name=name), "data")
        for data in _arrays.chunks(array, dtype):
            yield _framing.head(len(data), *path) + data


def _converse(
    connection: Connection,
    request: Request,
    timeout: float | None,
    progress: bool,
    blocks: bool,
    takes: Callable[[bytes], bool] = lambda _: False,
) -> Generator[pb.RunStreamResponse, None, None]:
    """A RunStream's responses, other than progress and those that the caller `takes` unparsed.

    Closing the generator cancels the call.
    """

    def requests() -> Iterator[bytes]:
        start = pb.RunStreamStart(blocks=blocks, progress=progress)
        start.MergeFromString(request.serialize())
        yield pb.RunStreamRequest(start=start).SerializeToString()
        yield from _deferred_chunks(request, pb.RunStreamRequest())

    responses = connection.channel.stream("RunStream", requests, timeout, request.only_reads)
    with progress_bar(progress, "run") as report, contextlib.closing(responses):
        for response in map(pb.RunStreamResponse.FromString, filterfalse(takes, responses)):
            if response.HasField("progress"):
                report(response.progress)
            else:
                yield response
