"""The conversations about formulas: runs in one call or over a stream, and plans."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

from google.protobuf.message import Message
from numpy.typing import NDArray

from . import _arrays, _dtypes, _framing, _plan, _shortcut
from ._arrays import Assembly
from ._connection import Connection
from ._errors import Error
from ._progress import progress_bar
from ._proto import tilepool_pb2 as pb
from ._request import Deferred, Request
from ._tensor import Tensor

Results = dict[str, Any]  # Arrays and tensors, by name.
Wanted = tuple[str, ...] | None  # The outputs, if they were named.


@dataclass(frozen=True, eq=False)
class Block:
    """A finished box of a result: `result[block.index] = block.array`."""

    name: str
    index: tuple[slice, ...]
    array: NDArray[Any]


def run(
    connection: Connection, request: Request, wanted: Wanted, timeout: float | None, progress: bool
) -> Any:
    """In one call if the request is small, and otherwise over a stream."""
    if request.deferred or progress:
        connection.prepare(timeout)
        return returned(run_in_chunks(connection, request, timeout, progress), wanted)
    results = connection.numbered(lambda number: _run_whole(connection, request, number, timeout))
    return returned(results, wanted)


def returned(results: Results, wanted: Wanted) -> Any:
    """The one result, or else a dict of those that were asked for."""
    if wanted is None:
        return next(iter(results.values()))
    return {name: results[name] for name in wanted}


def run_in_chunks(
    connection: Connection, request: Request, timeout: float | None, progress: bool
) -> Results:
    return connection.numbered(
        lambda number: _run_in_chunks(connection, request, number, timeout, progress)
    )


def _run_whole(
    connection: Connection, request: Request, number: int, timeout: float | None
) -> Results:
    deadline = None if timeout is None else time.monotonic() + timeout
    response = connection.run(request.serialize(number), timeout, request.is_stateless)
    if results := _shortcut.read(response):
        return results
    message = pb.RunResponse.FromString(response)
    _shortcut.learn(response, message)
    return results_of(connection, request, message.results, deadline)


def results_of(
    connection: Connection, request: Request, messages: Sequence[pb.Result], deadline: float | None
) -> Results:
    results: Results = {}
    for result in messages[:]:
        kind = result.WhichOneof("value")
        if kind == "array":
            results[result.name] = _arrays.from_message(result.array)
        elif kind == "tensor":
            results[result.name] = _tensor(connection, request, result.tensor)
        else:
            oversized = Tensor(connection, result.oversized)
            time_left = None if deadline is None else deadline - time.monotonic()
            results[result.name] = oversized._download(time_left)
            with contextlib.suppress(Error):  # A server that drains may have gone by now.
                oversized.free()
    return results


def _run_in_chunks(
    connection: Connection, request: Request, number: int, timeout: float | None, progress: bool
) -> Results:
    results: Results = {}

    def take_chunk(response: bytes) -> bool:
        """Parsing would copy the data twice more. It is most likely the latest array's."""
        name = next(reversed(results), "")
        path = (pb.RunStreamResponse(), "chunk"), (pb.Chunk(name=name), "data")
        if data := _framing.tail(response, *path):
            results[name].add(data)
        return bool(data)

    responses = _converse(connection, request, number, timeout, progress, False, take_chunk)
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
    responses = _converse(connection, request, 0, timeout, progress, True)  # It makes no handle.
    with contextlib.closing(responses):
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
    start = pb.TuneStart(seconds=seconds, progress=progress)
    start.MergeFromString(request.serialize())
    requests = functools.partial(_with_chunks, pb.TuneRequest(start=start), request.deferred)
    response = pb.TuneResponse()
    responses = connection.channel.stream("Tune", requests, timeout)
    with progress_bar(progress, "tune") as report, contextlib.closing(responses):
        for response in map(pb.TuneResponse.FromString, responses):
            if response.HasField("progress"):
                report(response.progress)
    return _plan.from_message(response.plan)


def compile_function(
    connection: Connection, request: Request, number: int, timeout: float | None
) -> pb.CompileResponse:
    first = pb.CompileRequest.FromString(request.serialize(number))
    requests = functools.partial(_with_chunks, first, request.deferred)
    (response,) = connection.channel.stream("Compile", requests, timeout)
    return pb.CompileResponse.FromString(response)


def profile(connection: Connection, request: Request, timeout: float | None) -> _plan.Plan:
    first = pb.ProfileRequest.FromString(request.serialize())
    requests = functools.partial(_with_chunks, first, request.deferred)
    (response,) = connection.channel.stream("Profile", requests, timeout)
    return _plan.from_message(pb.ProfileResponse.FromString(response).plan)


def _tensor(connection: Connection, request: Request, message: pb.Tensor) -> Tensor:
    """A handle has one owner, so a result that is a resident input is that same object."""
    resident = request.resident(message.handle)
    return Tensor(connection, message) if resident is None else resident


def _with_chunks(first: Message, deferred: Deferred) -> Iterator[bytes]:
    """gRPC's thread holds this until after the call, so it must refer to no Tensor."""
    yield first.SerializeToString()
    yield from chunk_messages(type(first)(), deferred)


def chunk_messages(envelope: Message, deferred: Deferred) -> Iterator[bytes]:
    """`envelope` is an empty message that has a field `chunk`."""
    for name, array, dtype in deferred:
        path = (envelope, "chunk"), (pb.Chunk(name=name), "data")
        for data in _arrays.chunks(array, dtype):
            yield _framing.head(len(data), *path) + data


def _converse(
    connection: Connection,
    request: Request,
    number: int,
    timeout: float | None,
    progress: bool,
    blocks: bool,
    takes: Callable[[bytes], bool] = lambda _: False,
) -> Generator[pb.RunStreamResponse, None, None]:
    """A RunStream's responses, other than progress and those that the caller `takes` unparsed.

    Closing the generator cancels the call.
    """
    start = pb.RunStreamStart(blocks=blocks, progress=progress)
    start.MergeFromString(request.serialize(number))
    requests = functools.partial(_with_chunks, pb.RunStreamRequest(start=start), request.deferred)
    responses = connection.channel.stream(
        "RunStream", requests, timeout, None, request.is_stateless
    )
    with progress_bar(progress, "run") as report, contextlib.closing(responses):
        for response in map(pb.RunStreamResponse.FromString, filterfalse(takes, responses)):
            if response.HasField("progress"):
                report(response.progress)
            else:
                yield response
