"""Sets up a row's contenders, and checks what each computes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

import tilepool as tp

from .arrays import Array, aligned, as_torch, stored_bytes
from .rows.row import AllocatingLibrary, Call, Library, Results, Row

T = TypeVar("T")

MOST_EMULATED = 4e9  # Operations. PyTorch's plain loops take minutes over the largest rows.


def is_emulated(arithmetic: str) -> bool:
    """Whether the peers have no instruction for that type on this processor."""
    if arithmetic == "f32":
        return False
    if arithmetic == "bf16":
        return not torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return not torch.cpu._is_vnni_supported()


def count_wrong(got: Tensor, want: Tensor, tolerance: float) -> int:
    """A float may be off by `tolerance` of its size plus the typical size. NaN is wrong.

    Integers must be equal. They are compared as integers, since f64 cannot hold every i64.
    """
    if got.numel() != want.numel():
        return int(want.numel())
    if not want.is_floating_point():
        return int((got.reshape(want.shape) != want).sum())
    want = want.double()
    typical = want.norm() / want.numel() ** 0.5
    error = (got.reshape(want.shape).double() - want).abs_()
    return int((~(error <= want.abs().add_(typical).mul_(tolerance))).sum())


def _each(results: T | tuple[T, ...]) -> tuple[T, ...]:
    return results if isinstance(results, tuple) else (results,)


class WrongResultError(Exception):
    pass


class Contest:
    """tilepool's operands are resident, and PyTorch's are on `device`."""

    def __init__(
        self, pool: tp.Pool, row: Row, device: str = "cpu", timeout: float | None = None
    ) -> None:
        self._row, self._device = row, device
        self._arrays = row.arrays()
        self._tensors = [as_torch(array).to(device) for array in self._arrays.values()]
        self._wide = [x.double() if x.is_floating_point() else x for x in self._tensors]
        self._want = self._score((row.reference or row.pytorch)(*self._wide))

        self._pool = pool
        self._request: dict[str, Any] = dict(
            inputs={name: pool.put(array) for name, array in self._arrays.items()},
            space=tp.Space(row.space or {}, dynamic=[]),
            outputs=row.outputs,
            tf32=row.tf32,
            timeout=timeout,
        )
        self._results = self.check_ours()
        self.bytes = sum(map(stored_bytes, [*self._arrays.values(), *self._results]))

    def ours(self, comment: str = "") -> Callable[[], Any]:
        """The call to time. With a comment, the formula is another to the server."""
        return partial(self._pool.run, self._row.formula + comment, keep=True, **self._request)

    def change_inputs(self) -> None:
        """Writes to all but the constants, so that the server keeps no copy of them."""
        inputs = {
            name: tensor
            for name, tensor in self._request["inputs"].items()
            if name not in self._row.constants
        }
        firsts = (f"{name}[{', '.join('0' * len(x.shape))}]" for name, x in inputs.items())
        self._pool.run("\n".join(f"{first} = {first}" for first in firsts), inputs, keep=True)

    def in_function(self, count: int) -> Callable[[], Any] | None:
        """A compiled function that does the row `count` times, if that is one statement.

        Like a peer's calls, they all write the same tensor.
        """
        statement = re.fullmatch(r"(\w+)(\[[^]]*])[^=]*(=[^\n]*)", self._row.formula.strip())
        if statement is None:
            return None
        result = self._pool.put(np.zeros_like(self._results[0]))
        request = self._request | dict(inputs=self._request["inputs"] | {statement[1]: result})
        formula = "\n".join(["".join(statement.groups())] * count)  # The result has its type.
        kernels = len(self._pool.explain(formula, **request).kernels)
        if kernels < count * len(self.explain().kernels):
            raise AssertionError(f"the repeats of {self._row.name} are not all run")
        function = self._pool.compile(formula, **request)
        function()
        self._check_arrays("tilepool", (np.asarray(result),))
        return function

    def explain(self) -> tp.Plan:
        return self._pool.explain(self._row.formula, **self._request)

    def tune(self, seconds: float) -> tp.Plan:
        return self._pool.tune(self._row.formula, seconds=seconds, **self._request)

    def check_ours(self) -> tuple[Array, ...]:
        returned = self._pool.run(self._row.formula, **self._request)
        results = tuple(returned.values()) if self._row.outputs else (returned,)
        self._check_arrays("tilepool", results)
        return results

    def in_pytorch(self) -> Iterator[tuple[str, Callable[[], Call]]]:
        """Each way's name, and its set-up, which checks it and returns the call to time."""
        ways: dict[str, Callable[..., Callable[[], Results]]] = {}
        ways["PyTorch"] = lambda *tensors: partial(self._row.pytorch, *tensors)
        if self._row.arithmetic != "f32" and self._device == "cpu":
            ways["PyTorch, by way of f32"] = self._by_way_of_f32
            if self._row.operations > MOST_EMULATED and is_emulated(self._row.arithmetic):
                del ways["PyTorch"]
        if self._row.compiles:
            torch.compiler.reset()  # Rows share functions, which it would stop compiling.
            compiled = torch.compile(self._row.pytorch, dynamic=False)
            ways["torch.compile"] = lambda *tensors: partial(compiled, *tensors)
        for name, way in (ways | dict(self._row.others)).items():
            yield name, partial(self._set_up, name, way)

    def in_libraries(self) -> Iterator[tuple[str, Callable[[], Call]]]:
        """The same for the others. One that lacks the operation raises NotImplementedError."""
        results = tuple(aligned(result.shape, result.dtype) for result in self._results)

        def set_up(name: str, library: Library) -> Call:
            for result in results:
                result[...] = 0
            (call := library(*self._arrays.values(), *results))()
            self._check_arrays(name, results)
            return call

        def set_up_allocating(name: str, library: AllocatingLibrary) -> Call:
            call = library(*self._arrays.values())
            self._check_arrays(name, _each(call()))
            return call

        for name, library in self._row.libraries.items():
            yield name, partial(set_up, name, library)
        for name, library in self._row.allocating_libraries.items():
            yield name, partial(set_up_allocating, name, library)

    def _by_way_of_f32(self, *tensors: Tensor) -> Callable[[], Results]:
        """Far the fastest on a processor that has no instruction for the row's type."""
        narrow = torch.bfloat16, torch.int8
        dtypes = [as_torch(result).dtype for result in self._results]

        def call() -> Results:
            results = self._row.pytorch(*(x.float() if x.dtype in narrow else x for x in tensors))
            return tuple(x.to(dtype) for x, dtype in zip(_each(results), dtypes, strict=True))

        return call

    def _set_up(self, name: str, way: Callable[..., Callable[[], Results]]) -> Call:
        call = way(*self._tensors)
        self._check(name, call())
        return call

    def _score(self, results: Results) -> tuple[Tensor, ...]:
        tensors = tuple(result.to(self._device) for result in _each(results))
        return _each(self._row.score(*tensors, *self._wide)) if self._row.score else tensors

    def _check_arrays(self, name: str, results: tuple[Array, ...]) -> None:
        self._check(name, tuple(map(as_torch, results)))

    def _check(self, name: str, results: Results) -> None:
        pairs = zip(self._score(results), self._want, strict=True)
        if wrong := sum(count_wrong(got, want, self._row.tolerance) for got, want in pairs):
            raise WrongResultError(f"{name} is wrong in {wrong} elements of {self._row.name}")
