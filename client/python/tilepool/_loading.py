"""Streams a checkpoint to the server."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from . import _residents
from ._checkpoints import Entry
from ._connection import Connection
from ._errors import ArgumentError, text
from ._progress import progress_bar
from ._proto import tilepool_pb2 as pb
from ._tensor import Tensor

_MOST_NAME_BYTES = 256
_QUIET_SECONDS = 1  # A load that is over sooner shows no bar.


def load(
    connection: Connection,
    entries: Sequence[Entry],
    common: pb.PutStart,
    prefix: str | None,
    progress: bool,
) -> dict[str, Tensor]:
    """`common` has the options of every put. What can be refused is, before anything is sent."""
    total = sum(entry.size for entry in entries)
    names = [None if prefix is None else _checked(prefix + entry.key) for entry in entries]
    tensors: dict[str, Tensor] = {}
    done = 0
    with progress_bar(progress, "load", _QUIET_SECONDS) as report:

        def report_part(sent: int) -> None:
            report((done + sent) / max(total, 1))

        for entry, name in zip(entries, names, strict=True):
            array = pb.Array(dtype=entry.dtype.code, shape=entry.shape)
            start = pb.PutStart(array=array, name=name, session=connection.prepare())
            start.MergeFrom(common)
            tensors[entry.key] = _upload(connection, start, entry, report_part)
            done += entry.size
            report_part(0)
    return tensors


def _checked(name: str) -> str:
    if not 0 < len(text(name, "a tensor's name").encode()) <= _MOST_NAME_BYTES:
        raise ArgumentError(f"the name {name!r} must have 1 to {_MOST_NAME_BYTES} bytes")
    return name


def _upload(
    connection: Connection, start: pb.PutStart, entry: Entry, report: Callable[[int], None]
) -> Tensor:
    causes: list[str] = []

    def chunks() -> Iterator[bytes]:
        """gRPC's thread would swallow the error. The server refuses the short upload."""
        try:
            yield from entry.chunks()
        except ArgumentError as error:
            causes.append(str(error))

    try:
        return _residents.upload(connection, start, chunks, report)
    finally:
        if causes:
            raise ArgumentError(causes[0]) from None
