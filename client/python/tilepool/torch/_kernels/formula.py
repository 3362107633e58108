"""An operator that is recorded as statements, and lowered once for each layout of its tensors."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Container, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _hooks
from .._errors import current_stack
from .._hooks import Kernel, new_storage, new_tensor
from .._lazy.forms import Fragment, Node, Scalar
from .._lazy.seeds import SEEDS
from .._lazy.stream import STREAM
from .._lazy.values import Buffer, Layout, Value
from .._lowering import Draft, Number, Operand, Result, drafting, number
from .._types import Unsupported
from .arguments import Arguments, mismatch

MOST_CACHED = 2048  # For each operator.
_LARGE_BYTES = 1 << 20  # Past which it is worth knowing who asked for the memory.


class Recording:
    """All that a call needs to make its node."""

    def __init__(
        self,
        fragment: Fragment,
        reads: Sequence[int],
        constants: Sequence[Scalar],
        outputs: Sequence[tuple[tuple[int, ...], torch.dtype]],
    ) -> None:
        """It `reads` some of a call's values, and its numbers end with the `constants`."""
        self._fragment, self._reads = fragment, reads
        self._constants, self._outputs = list(constants), outputs
        nbytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in outputs)
        self._may_fail = bool(fragment.checks) or nbytes > _LARGE_BYTES

    def record(self, values: Sequence[Value], numbers: list[Scalar]) -> list[Value]:
        outputs = [Value(shape, dtype) for shape, dtype in self._outputs]
        if outputs:
            numbers += self._constants
            for place in self._fragment.seeds:
                numbers[place] = SEEDS.draw()
            inputs = [values[place] for place in self._reads]
            stack = current_stack() if self._may_fail else None
            STREAM.record(Node(self._fragment, inputs, outputs, numbers, stack))
        return outputs


class _Lowered(NamedTuple):
    recording: Recording
    results: list[tuple[Layout, int] | None]  # With the bytes of each.
    is_tuple: bool


class Formula:
    """`lower` takes the results, and then the arguments with `Operand`s for their tensors.

    `infer` checks a call, and gives tensors or layouts like its results. A parameter of `lower`
    whose annotation has `Number` gets one, as does an argument at a position in `inputs`. Other
    numbers come as they are, and each is lowered anew.
    """

    def __init__(
        self,
        name: str,
        lower: Kernel,
        infer: Kernel,
        is_product: bool = False,
        inputs: Container[int | str] = (),
    ) -> None:
        self._name, self._lower, self._infer, self._is_product = name, lower, infer, is_product
        self._inputs = inputs or _inputs_of(lower)
        self._cache: dict[Hashable, _Lowered] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with STREAM.lock:
            call = Arguments(args, kwargs, self._inputs)
            lowered = self._cache.get(tuple(call.key)) or self._add(call, args, kwargs)
            values = iter(lowered.recording.record(call.values, call.numbers))
            tensors: list[Tensor | None] = []
            for result in lowered.results:
                if result is None:
                    tensors.append(None)
                    continue
                layout, nbytes = result
                storage = new_storage(nbytes)
                storage.buffer = Buffer(next(values) if nbytes else nothing(layout.dtype))
                tensors.append(new_tensor(storage, *layout))
            return tuple(tensors) if lowered.is_tuple else tensors[0]

    def value_for(self, *args: Any) -> Value:
        """Its one result, with no tensor."""
        call = Arguments(args, {}, self._inputs)
        lowered = self._cache.get(tuple(call.key)) or self._add(call, args, {})
        return lowered.recording.record(call.values, call.numbers)[0]

    def _add(self, call: Arguments, args: Sequence[Any], kwargs: dict[str, Any]) -> _Lowered:
        if foreign := [tensor for tensor in call.on_cpu if tensor.ndim]:
            raise mismatch(foreign[0])
        inferred = self._infer(*args, **kwargs)
        is_tuple = type(inferred) is not Layout and isinstance(inferred, tuple | list)
        layouts = [_layout_like(each) for each in (inferred if is_tuple else [inferred])]
        draft = Draft(len(call.values), len(call.numbers))
        results = self._draft(draft, call, layouts, is_tuple, args, kwargs)
        if any(draft.wanted_cuts.values()):
            draft = Draft(len(call.values), len(call.numbers), draft.wanted_cuts)
            results = self._draft(draft, call, layouts, is_tuple, args, kwargs)

        made = [result for result in results if result and not result.is_empty]
        assert all(result.slot >= 0 for result in made), f"{self._name} left a result unmade"
        form, reads = draft.form([result.slot for result in made])
        sizes, seeds = tuple(draft.sizes), tuple(draft.seeds)
        fragment = Fragment(self._name, form, sizes, seeds, draft.checks, self._is_product)
        outputs = [(result.base, result.dtype) for result in made]
        if len(self._cache) >= MOST_CACHED:
            self._cache.clear()
        lowered = self._cache[tuple(call.key)] = _Lowered(
            Recording(fragment, reads, draft.constants, outputs),
            [layout and (layout, layout.span() * layout.dtype.itemsize) for layout in layouts],
            is_tuple,
        )
        return lowered

    def _draft(
        self,
        draft: Draft,
        call: Arguments,
        layouts: Sequence[Layout | None],
        is_tuple: bool,
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> list[Result | None]:
        """The arguments are met in the order in which `Arguments` counted them."""
        # `lowered` refers to itself, so it lives until a collection and must hold no value.
        slots = enumerate([value.shape for value in call.values])
        numbers = iter(range(len(call.numbers)))

        def lowered(argument: Any, is_input: bool) -> Any:
            if isinstance(argument, list | tuple):
                return [lowered(each, False) for each in argument]
            if isinstance(argument, Tensor) and not argument.is_cpu:
                slot, base = next(slots)
                return Operand(slot, Layout.of(argument), base)
            if isinstance(argument, Tensor):
                if not is_input:
                    raise mismatch(argument)
                argument = argument.item()
            if is_input and isinstance(argument, int | float):
                is_finite = math.isfinite(argument)
                return Number(f"<n{next(numbers)}>") if is_finite else number(argument)
            return argument

        with drafting(draft):
            results = [layout and Result(layout) for layout in layouts]
            given = [lowered(each, at in self._inputs) for at, each in enumerate(args)]
            named = {name: lowered(each, name in self._inputs) for name, each in kwargs.items()}
            if any(result and not result.is_empty for result in results):
                self._lower(results if is_tuple else results[0], *given, **named)
        return results


def nothing(dtype: torch.dtype) -> Value:
    """The value of a storage with no bytes, which no statement reads."""
    return Value((0,), dtype)


def on_meta(operator: Callable[..., Any]) -> Kernel:
    """PyTorch's own checks and result shapes, from tensors that have no elements."""

    def moved(argument: Any) -> Any:
        if isinstance(argument, Tensor) and not argument.is_cpu:
            return Layout.of(argument).on_meta()
        return torch.device("meta") if isinstance(argument, torch.device) else argument

    def infer(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = _hooks.tree_map(moved, (args, kwargs))
        try:
            return operator(*args, **kwargs)
        except NotImplementedError as gap:
            raise Unsupported("PyTorch has no rule for its result's shape") from gap

    return infer


def contiguous(shape: Sequence[int], dtype: torch.dtype) -> Layout:
    strides = [math.prod(max(size, 1) for size in shape[d + 1 :]) for d in range(len(shape))]
    return Layout(dtype, tuple(shape), tuple(strides))


def _layout_like(result: Tensor | Layout | None) -> Layout | None:
    if result is None or isinstance(result, Layout):
        return result
    layout = Layout.of(result)
    return layout if layout.is_dense() else contiguous(layout.shape, layout.dtype)


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


def _inputs_of(lower: Kernel) -> Container[int | str]:
    inputs: set[int | str] = set()
    parameters = list(inspect.signature(lower).parameters.values())[1:]
    for position, parameter in enumerate(parameters):
        if "Number" in str(parameter.annotation):
            if parameter.kind is parameter.VAR_POSITIONAL:
                return _Everything()
            inputs.update((position, parameter.name))
    return inputs
