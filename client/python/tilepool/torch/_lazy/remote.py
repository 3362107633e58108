"""The pool as the device sees it: it takes batches, and moves values each way."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

import torch

from ..._errors import Error
from ..._future import Future, Promise
from ..._pool import Pool
from ..._tensor import Tensor as Resident
from .batch import Batch
from .program import Program, Variant
from .values import Value

_MOST_PROGRAMS = 256
_MOST_SENDS = 4  # After which an array that is still wanted becomes resident.


class Flight:
    """A batch that has been submitted. It keeps its inputs, so that it can be run again."""

    def __init__(self, batch: Batch, names: list[str], future: Future) -> None:
        self.nodes, self.inputs, self.future = batch.nodes, set(batch.inputs), future
        self.nbytes = sum(value.nbytes for value in batch.outputs)
        self._outputs = list(zip(names, batch.outputs, strict=True))
        for name, value in self._outputs:
            value.resident = Promise(future, name)

    def land(self) -> Error | None:
        """Waits. If the request failed, its outputs are pending again."""
        if isinstance(error := self.future.exception(), Error):
            for _, value in self._outputs:
                value.resident = None
            return error
        results = self.future.result()
        for name, value in self._outputs:
            if isinstance(result := results[name], Resident):
                value.resident = result
            else:
                value.array, value.resident = result, None
        return None


class Remote:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._programs: OrderedDict[Hashable, Program] = OrderedDict()

    def _program_for(self, batch: Batch, sent: Value | None) -> Program:
        is_sent = tuple(value is sent for value in batch.outputs) if sent else ()
        key = (batch.key, is_sent if any(is_sent) else (), _allows_tf32())
        if (program := self._programs.get(key)) is None:
            program = self._programs[key] = batch.program()
            if len(self._programs) > _MOST_PROGRAMS:
                self._programs.popitem(last=False)
        self._programs.move_to_end(key)
        return program

    def submit(self, batch: Batch, sent: Value | None) -> Flight:
        """The output `sent` comes back with the outcome, and the others stay on the server."""
        program = self._program_for(batch, sent)
        variant = program.variant_for(batch.sizes)
        inputs = {name: self._operand(batch.inputs[slot]) for name, slot in program.inputs}
        inputs.update({name: batch.numbers[at] for name, at in program.numbers})
        inputs.update({name: batch.sizes[at] for name, at in variant.open_sizes})
        variant.runs += 1
        if variant.function is None:
            named = zip(program.outputs, batch.outputs, strict=True)
            keep = [name for name, value in named if value is not sent]
            options = dict(outputs=program.outputs, keep=keep, tf32=_allows_tf32())
            if variant.runs > 1:
                with contextlib.suppress(Error):  # The submission then reports it.
                    self._compile(variant, program, inputs, options)
        if variant.function is None:
            future = self.pool.submit(variant.text, inputs, **options)  # type: ignore[arg-type]
        else:
            defaults = variant.defaults
            changed = {
                name: given
                for name, given in inputs.items()
                if name not in defaults or defaults[name] != _identity(given)
            }
            future = variant.function.submit(**changed)
        return Flight(batch, program.outputs, future)

    def _compile(
        self, variant: Variant, program: Program, inputs: dict[str, Any], options: dict[str, Any]
    ) -> None:
        """The function keeps no tensor alive: each call names those that differ from these."""
        examples = {
            name: self.pool.put(given) if hasattr(given, "flags") else given
            for name, given in inputs.items()
        }
        function = self.pool.compile(variant.text, examples, **options)
        function._forget_residents()
        variant.defaults = {
            name: identity
            for name, given in inputs.items()
            if name not in program.written and (identity := _identity(given)) is not None
        }
        variant.function = function

    def _operand(self, value: Value) -> Any:
        resident = value.resident
        if isinstance(resident, Resident) and resident._connection is not self.pool._connection:
            value.array, value.resident = resident.numpy(), None  # It is an earlier pool's.
            value.sends = _MOST_SENDS
        if value.resident is None:
            value.sends += 1
            if value.sends > _MOST_SENDS:
                with contextlib.suppress(Error):
                    value.resident, value.array = self.pool.put(value.array), None
        return value.array if value.resident is None else value.resident


def _identity(given: Any) -> Hashable:
    """Equal only for the same resident tensor, or the same number of the same type and sign."""
    if isinstance(given, Resident):
        return given._handle
    return (type(given), given or repr(given)) if isinstance(given, int | float) else None


def _allows_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")
