"""Servers that stand in for each other. A block leaves nothing on one, so any may take it."""

from __future__ import annotations

import collections
import functools
import random
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _dtypes
from .._credentials import File, endpoint
from .._errors import ArgumentError, Error
from .._pool import Pool, connect
from .._proto import tilepool_pb2 as pb
from .._request import Request
from .._retry import Failure
from .._space import Space

_T = TypeVar("_T")

_LOST = {"UNAVAILABLE", "CANCELLED", "NOT_FOUND"}  # The last is a session's, after a restart.
_SHUN_SECONDS = 10  # For so long, a server that was lost is tried last.
_PATIENCE_SECONDS = 60  # For memory that other requests hold.
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0

# What this process knows of each address.
_lock = threading.Lock()
_under_way: collections.Counter[str] = collections.Counter()
_shunned_until: dict[str, float] = {}
_random = random.SystemRandom()


class Type(NamedTuple):
    dtype: _dtypes.Dtype
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Servers:
    """It travels in the graph. Each process that uses it keeps connections of its own."""

    addresses: tuple[str, ...]
    token: str | None = field(repr=False)
    ca: File | None
    cert: File | None
    key: File | None
    plaintext_token: bool | None

    def __post_init__(self) -> None:
        if not self.addresses or "" in self.addresses:
            raise ArgumentError("servers must be a list of one or more addresses")
        for address in self.addresses:  # A mistake shows now, and not once a block goes there.
            endpoint(address, self.token, self.ca, self.cert, self.key, self.plaintext_token)

    def describe(
        self,
        formula: str,
        inputs: Mapping[str, Any],
        space: Space | None,
        outputs: Iterable[str] | None,
    ) -> dict[str, Type]:
        """The results' types. Of a Dask array, only the type is sent."""
        blanks = {
            name: np.broadcast_to(np.zeros((), value.dtype), value.shape)
            for name, value in inputs.items()
            if isinstance(value, da.Array)
        }
        wanted = None if outputs is None else list(dict.fromkeys(outputs))

        def explain(pool: Pool) -> bytes:
            request = Request(pool._connection.session(), formula, {**inputs, **blanks}, room=0)
            request.set_options(space, None, wanted, False, None, False)
            return pool._connection.channel.call("Explain", request.serialize())

        plan = pb.ExplainResponse.FromString(self._call(explain, lambda _: False)).plan
        return {
            result.name: Type(_dtypes.BY_CODE[result.array.dtype], tuple(result.array.shape))
            for result in plan.results
        }

    def run(
        self,
        formula: str,
        inputs: Mapping[str, Any],
        space: Space,
        outputs: Sequence[str],
        tf32: bool,
    ) -> dict[str, NDArray[Any]]:
        def could_fit(pool: Pool) -> bool:
            plan = self.describe(formula, inputs, space, outputs)
            arrays = [value for value in inputs.values() if isinstance(value, np.ndarray)]
            types = [Type(_dtypes.lookup(array.dtype), array.shape) for array in arrays]
            types += [result for name, result in plan.items() if name not in inputs]
            need = sum(dtype.wire_bytes(shape) for dtype, shape in types)
            return any(need <= device.memory_limit for device in pool.status().devices)

        results: dict[str, NDArray[Any]] = self._call(
            lambda pool: pool.run(formula, inputs, space=space, outputs=outputs, tf32=tf32),
            could_fit,
        )
        return results

    def _call(self, work: Callable[[Pool], _T], could_fit: Callable[[Pool], bool]) -> _T:
        """Tries each server, and goes round again while one is only full for now."""
        pause, gives_up = _FIRST_PAUSE_SECONDS, time.monotonic() + _PATIENCE_SECONDS
        while True:
            failures: dict[str, Failure] = {}
            while address := self._take(failures):
                try:
                    return work(_connect(self, address))
                except Error as error:
                    if error.code in _LOST:
                        _shunned_until[address] = time.monotonic() + _SHUN_SECONDS
                    elif error.code != "RESOURCE_EXHAUSTED":
                        raise
                    failures[address] = Failure(error.code, str(error))
                finally:
                    with _lock:
                        _under_way[address] -= 1
            full = [address for address, each in failures.items() if each.code not in _LOST]
            if time.monotonic() > gives_up or not self._any(could_fit, full):
                causes = "".join(f"\n  {name}: {each.message}" for name, each in failures.items())
                code = "RESOURCE_EXHAUSTED" if full else "UNAVAILABLE"
                raise Error(code, f"no server could take the request:{causes}")
            time.sleep(pause * _random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _take(self, tried: Mapping[str, Failure]) -> str | None:
        """Of the others, one that this process is using least."""
        now = time.monotonic()
        with _lock:
            address = min(
                (address for address in self.addresses if address not in tried),
                key=lambda a: (_shunned_until.get(a, 0) > now, _under_way[a], _random.random()),
                default=None,
            )
            if address:
                _under_way[address] += 1
        return address

    def _any(self, test: Callable[[Pool], bool], addresses: Iterable[str]) -> bool:
        try:
            return any(test(_connect(self, address)) for address in addresses)
        except Error:
            return True  # One was lost just now, which the next round finds out.


@functools.lru_cache(256)
def _connect(servers: Servers, address: str) -> Pool:
    return connect(
        address,
        token=servers.token,
        ca=servers.ca,
        cert=servers.cert,
        key=servers.key,
        plaintext_token=servers.plaintext_token,
    )
