"""The process's one queue of operators, from their calls to their results.

A request that fails changes nothing, and its nodes go back into the queue. They then run in smaller
pieces, which either fit in memory or single out the operator at fault. Only what depends on that
operator is lost, and a write into an existing tensor that depends on it is undone.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Iterator

from ..._errors import Error
from ..._pool import Pool, connect
from ..._tensor import Tensor as Resident
from .._errors import DeviceError, translated
from .._types import Array
from .batch import Batch
from .forms import Node, needed
from .layers import Layers, layer_ends
from .remote import Flight, Remote
from .values import Buffer, Value

# Past the first, a program ends where its first operator comes again, so that a loop which never
# reads a value is cut at the same places in every pass.
_LONG = 1024
_LONGEST = 8192
_MOST_FLIGHTS = 128
_MOST_BYTES_IN_FLIGHT = 1 << 30
_MOST_HELD_UPLOAD_BYTES = 32 << 20
SMALL_BYTES = 1 << 20  # A result that comes back with its request, and then stays on the client.

# One operator may be at fault for these. Any other error is the connection's or the server's.
_LOCAL_ERRORS = ("OUT_OF_RANGE", "RESOURCE_EXHAUSTED", "INVALID_ARGUMENT", "INTERNAL", "DATA_LOSS")


class Stream:
    """Callers hold `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.pending: list[Node] = []
        self.epoch = 0  # Changes whenever the pending nodes stop being the whole story.
        self._holds = 0
        self._length = _LONG  # Of the pending nodes, from which they may be cut off.
        self._remote: Remote | None = None
        self.layers = Layers()
        self._flights: deque[Flight] = deque()
        # Each write that is not known to have happened: the buffer, its old value and its new one.
        self._writes: list[tuple[weakref.ref[Buffer], Value, Value]] = []
        self._upload_bytes = 0

    @property
    def remote(self) -> Remote:
        if self._remote is None:
            self._remote = Remote(connect())
        return self._remote

    def use(self, pool: Pool | None) -> None:
        if self._remote is not None and not self._remote.pool._connection.channel.closed:
            self.synchronize()
        self._remote = None if pool is None else Remote(pool)

    # ---- Recording ----

    def record(self, node: Node) -> None:
        pending = self.pending
        if len(pending) >= self._length and not self._holds:
            is_due = self._length < _LONG or len(pending) >= _LONGEST
            if is_due or node.fragment.form is pending[0].fragment.form:
                self.cut()
        self.pending.append(node)

    def write(self, buffer: Buffer, value: Value) -> None:
        if value.array is None and not isinstance(value.resident, Resident):
            self._writes.append((weakref.ref(buffer), buffer.value, value))
        buffer.hold(value)

    @contextlib.contextmanager
    def unbroken(self) -> Iterator[None]:
        """The program is not cut for its length meanwhile."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1

    def mark(self) -> tuple[int, int]:
        return len(self.pending), len(self._writes)

    def rewind(self, mark: tuple[int, int]) -> list[Node]:
        """Takes back the nodes that were recorded since the mark, which is of this epoch."""
        nodes = self.pending[mark[0] :]
        del self.pending[mark[0] :], self._writes[mark[1] :]
        return nodes

    def has_room_for(self, upload_bytes: int) -> bool:
        """Whether an array may wait on the client, to travel with the program that reads it."""
        if self._upload_bytes + upload_bytes > _MOST_HELD_UPLOAD_BYTES:
            if self._holds or not any(node.inputs for node in self.pending):
                return False
            self.cut()
        self._upload_bytes += upload_bytes
        return self._upload_bytes <= _MOST_HELD_UPLOAD_BYTES

    # ---- Running ----

    def cut(self) -> None:
        """Sends what is pending, and waits only if much is under way."""
        self._land(wait=False)
        self._flush()

    def cut_before_next(self) -> None:
        """By then the caller has dropped what it does not want, or asks for a result to be sent."""
        self._length = 1 if self.pending else _LONG

    def synchronize(self, sent: Value | None = None) -> None:
        self._land(wait=False)
        self._flush(sent)
        self._land(wait=True)

    def resident(self, value: Value) -> Resident:
        self.epoch += 1
        if not isinstance(value.resident, Resident) and value.array is None:
            self.synchronize()
        _raise_error_of(value)
        if not isinstance(value.resident, Resident):
            value.resident = self.put(value.array)
        return value.resident

    def fetch(self, value: Value) -> Array:
        """The caller must not change the array, unless it is not `value.array`."""
        self.epoch += 1
        if value.array is None:
            self.synchronize(value if value.is_pending() and value.nbytes <= SMALL_BYTES else None)
        _raise_error_of(value)
        if value.array is not None:
            return value.array
        with translating():
            array = self.resident(value).numpy()
        if value.nbytes <= SMALL_BYTES:
            value.array = array
        return array

    def put(self, array: Array | None, progress: bool = False) -> Resident:
        with translating():
            try:
                return self.remote.pool.put(array, progress=progress)
            except Error as error:
                if error.code != "RESOURCE_EXHAUSTED":
                    raise
            self.synchronize()  # That may free much.
            return self.remote.pool.put(array, progress=progress)

    def _flush(self, sent: Value | None = None) -> None:
        self.epoch += 1
        self._upload_bytes, self._length = 0, _LONG
        self.pending = needed(self.pending)
        read = (value for node in self.pending for value in node.inputs)
        if error := next((value.error for value in read if value.error), None):
            self._abandon([], error)
            raise _fresh(error)
        if self.pending:
            self._send(len(self.pending), sent, may_cut=True)

    def _send(self, count: int, sent: Value | None = None, may_cut: bool = False) -> None:
        """Submits the first of the pending nodes."""
        nodes = self.pending
        last_read: dict[Value, int] = {}

        def batch_of(start: int, end: int) -> Batch:
            if end < len(nodes) and not last_read:
                last_read.update((v, at) for at, node in enumerate(nodes) for v in node.inputs)
            return Batch(nodes[start:end], lambda v: last_read.get(v, -1) >= end, self._is_in_use)

        earlier = self.layers.earlier_sizes(nodes) if may_cut else None
        ends = layer_ends(nodes) if earlier else [count]
        for start, end in zip([0, *ends], ends, strict=False):
            if (batch := batch_of(start, end)).outputs:
                batch.earlier_sizes = earlier and earlier[start:end]
                with translating():
                    self._flights.append(self.remote.submit(batch, sent if end == count else None))
            self.pending = nodes[end:]

    def _is_in_use(self, value: Value) -> bool:
        return any(value in flight.inputs for flight in self._flights)

    def _land(self, wait: bool) -> None:
        flights = self._flights
        while flights and (wait or flights[0].future.done() or self._is_crowded()):
            if flights[0].land() is not None:
                self._recover()
            else:
                flights.popleft()
        if self._writes:
            self._forget_finished_writes()

    def _is_crowded(self) -> bool:
        earlier_bytes = sum(flight.nbytes for flight in self._flights) - self._flights[-1].nbytes
        return len(self._flights) > _MOST_FLIGHTS or earlier_bytes > _MOST_BYTES_IN_FLIGHT

    def _forget_finished_writes(self) -> None:
        if not self._flights and not self.pending:
            self._writes = []
            return
        nodes = [*(node for flight in self._flights for node in flight.nodes), *self.pending]
        unfinished = {value for node in nodes for value in node.outputs}
        self._writes = [write for write in self._writes if write[2] in unfinished]

    # ---- Failures ----

    def _take_back(self) -> Error | None:
        """Waits for every flight. Returns the first error, and makes failed nodes pending again."""
        landed = [(flight.nodes, flight.land()) for flight in self._flights]
        self.pending[:0] = [node for nodes, error in landed if error for node in nodes]
        self._flights.clear()
        return next((error for _, error in landed if error), None)

    def _recover(self) -> None:
        self.epoch += 1
        error = self._take_back()
        if error is not None and error.code not in _LOCAL_ERRORS:
            failure = translated(error)
            self._abandon(self.pending, failure)
            raise _fresh(failure)
        failures: list[DeviceError] = []
        self.pending = needed(self.pending)
        count = suspects = len(self.pending)
        while self.pending:
            self._forget_finished_writes()
            self._send(count)
            if (error := self._take_back()) is None:
                count = suspects = suspects - count or len(self.pending)
                continue
            suspects = count
            places = _places_of_fault(self.pending[:count], error)
            if len(places) > 1 and error.code in _LOCAL_ERRORS:
                count = places[(len(places) - 1) // 2] + 1
                continue
            culprit = self.pending[places[0]]
            failures.append(_blamed(culprit, error))
            self._abandon([culprit] if len(places) == 1 else self.pending, failures[-1])
            count = suspects = len(self.pending)
        self._writes = []
        if failures:
            raise _fresh(failures[0])

    def _abandon(self, culprits: list[Node], error: DeviceError) -> None:
        """Gives up those nodes, and all that read a value which has an error."""
        given_up = set(map(id, culprits))
        kept = []
        for node in self.pending:
            if id(node) in given_up or any(value.error for value in node.inputs):
                for value in node.outputs:
                    value.error = error
            else:
                kept.append(node)
        coming = {value for node in kept for value in node.outputs}
        for holder, old, new in reversed(self._writes):
            buffer = holder()
            can_go_back = old in coming or not old.is_pending()
            if new.error and buffer and buffer.value is new and can_go_back:
                buffer.hold(old)
        self.pending = needed(kept)


def _places_of_fault(nodes: list[Node], error: Error) -> list[int]:
    checking = [at for at, node in enumerate(nodes) if node.fragment.checks]
    return checking if checking and error.code == "OUT_OF_RANGE" else list(range(len(nodes)))


def _blamed(node: Node, error: Error) -> DeviceError:
    cause = (error.code == "OUT_OF_RANGE" and node.fragment.checks) or error
    return translated(error, f"{node.fragment.name}: {cause}", node.stack)


def _raise_error_of(value: Value) -> None:
    if value.error is not None:
        raise _fresh(value.error)


def _fresh(error: DeviceError) -> DeviceError:
    """The one that values keep must have no traceback, which would keep tensors alive."""
    return type(error)(error.code, str(error))


@contextlib.contextmanager
def translating() -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except Error as error:
        raise translated(error) from None


STREAM = Stream()
