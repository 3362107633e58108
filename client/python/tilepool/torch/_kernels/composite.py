"""A function of tensors that calls other operators: a decomposition, or a compiled graph.

It runs once for each layout of its arguments. What it recorded then becomes one node, which later
calls repeat. A function that reads a value on the client, or reshapes an argument, always runs.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from torch import Tensor

from .. import _hooks
from .._hooks import Kernel
from .._lazy.forms import Node, joined, needed
from .._lazy.seeds import SEEDS
from .._lazy.stream import STREAM
from .._lazy.values import Buffer, Layout, Value, buffer_of, storage_for
from .._types import NAMES, Unsupported
from .arguments import Arguments
from .formula import MOST_CACHED, Recording


class _Replay:
    """Values are known by their places among the arguments', the constants and the outputs."""

    def __init__(self, name: str, call: Arguments, nodes: Sequence[Node], returned: Any) -> None:
        self._container = type(returned) if isinstance(returned, tuple | list) else None
        results = list(returned) if self._container else [returned]
        buffers = [buffer_of(tensor) for tensor in call.tensors]
        homes = {id(buffer): at for at, buffer in reversed(list(enumerate(buffers)))}
        changed = [at for at in homes.values() if buffers[at].value is not call.values[at]]

        fresh: list[tuple[Buffer, int]] = []
        self._results: list[tuple[int, Layout | None] | list[Any]] = []
        identities = {id(tensor): at for at, tensor in enumerate(call.tensors)}
        for result in results:
            if not isinstance(result, Tensor):
                self._results.append([result])
            elif id(result) in identities:
                self._results.append((identities[id(result)], None))
            else:
                buffer = buffer_of(result)
                if id(buffer) not in homes:
                    homes[id(buffer)] = len(buffers) + len(fresh)
                    fresh.append((buffer, result.untyped_storage().nbytes()))
                self._results.append((homes[id(buffer)], Layout.of(result)))

        finals = [*(buffers[at].value for at in changed), *(buffer.value for buffer, _ in fresh)]
        made = {value for node in nodes for value in node.outputs}
        read = dict.fromkeys(v for node in nodes for v in node.inputs if v not in made)
        given = set(call.values)
        self._constants = [
            v for v in {**read, **dict.fromkeys(finals)} if v not in made and v not in given
        ]
        # Their buffers keep the constants from being overwritten.
        self._keepers = [Buffer(value) for value in self._constants]
        used = {value for node in nodes for value in node.inputs}
        checks = (
            v for node in nodes if node.fragment.checks for v in node.outputs if v not in used
        )
        outputs = list(dict.fromkeys(value for value in (*finals, *checks) if value in made))
        places = {v: at for at, v in enumerate([*call.values, *self._constants, *outputs])}
        self._recording = Recording(
            joined(name, nodes, list(read), outputs),
            [places[value] for value in read],
            [number for node in nodes for number in node.numbers],
            [(value.shape, value.dtype) for value in outputs],
        )
        self._writes = [(at, places[buffers[at].value]) for at in changed]
        self._fresh = [(places[buffer.value], nbytes) for buffer, nbytes in fresh]

    def __call__(self, call: Arguments) -> Any:
        values, tensors = call.values + self._constants, call.tensors
        values += self._recording.record(values, [])
        for at, place in self._writes:
            STREAM.write(buffer_of(tensors[at]), values[place])
        storages = [storage_for(values[place], nbytes) for place, nbytes in self._fresh]
        results = []
        for result in self._results:
            if isinstance(result, list):
                results += result
                continue
            home, layout = result
            if layout is None:
                results.append(tensors[home])
            elif home < len(tensors):
                results.append(_hooks.new_tensor(tensors[home].untyped_storage(), *layout))
            else:
                results.append(_hooks.new_tensor(storages[home - len(tensors)], *layout))
        if self._container is None:
            return results[0]
        return results if issubclass(self._container, list) else tuple(results)


class Composite:
    def __init__(self, name: str, function: Kernel) -> None:
        self._name, self._function = name, function
        self._cache: dict[Hashable, _Replay] = {}
        self._running: set[Hashable] = set()
        self._last_key: Hashable = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with STREAM.lock:
            call = Arguments(args, kwargs)
            key = (*call.key, _sharing(call.values), _sharing([*map(buffer_of, call.tensors)]))
            if replay := self._cache.get(key):
                return replay(call)
            if key in self._running:
                raise Unsupported("it has no formula")  # Its decomposition has led back to it.
            if len(self._cache) >= MOST_CACHED:
                self._cache.clear()
            self._running.add(key)
            try:
                return self._capture(key, call, args, kwargs)
            finally:
                self._running.discard(key)

    def _capture(
        self, key: Hashable, call: Arguments, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        def circumstances() -> list[Any]:
            views = [(buffer_of(tensor), Layout.of(tensor)) for tensor in call.tensors]
            return [STREAM.epoch, views, [_hooks.version_of(tensor) for tensor in call.on_cpu]]

        before, mark, seeds = circumstances(), STREAM.mark(), SEEDS.state
        with STREAM.unbroken():
            returned = self._function(*args, **kwargs)
        results = returned if isinstance(returned, tuple | list) else [returned]
        if circumstances() != before or not all(map(_is_repeatable, results)):
            return returned
        # A long graph with new sizes stays in nodes, to be cut into layers, until they settle.
        has_settled, self._last_key = key == self._last_key, key
        if STREAM.layers.earlier_sizes(needed(STREAM.pending[mark[0] :])) and not has_settled:
            return returned
        replay = self._cache[key] = _Replay(self._name, call, STREAM.rewind(mark), returned)
        for tensor, value in zip(call.tensors, call.values, strict=True):
            buffer_of(tensor).hold(value)
        SEEDS.state = seeds
        return replay(call)


def _sharing(things: Sequence[Value] | Sequence[Buffer]) -> tuple[int, ...]:
    if len(set(things)) == len(things):
        return ()
    firsts: dict[object, int] = {}
    return tuple(firsts.setdefault(thing, at) for at, thing in enumerate(things))


def _is_repeatable(result: Any) -> bool:
    if isinstance(result, Tensor):
        return result.device == _hooks.DEVICE and result.dtype in NAMES and not result.is_neg()
    return result is None or isinstance(result, int | float)
