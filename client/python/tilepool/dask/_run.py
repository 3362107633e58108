"""A whole formula as a graph of Dask's."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import dask.array as da
import numpy as np

from .._arrays import as_array
from .._credentials import File
from .._errors import ArgumentError, names
from .._request import SpaceLike
from .._space import Space
from .._tensor import Tensor
from ._merging import evaluate
from ._program import Program
from ._scope import Scope
from ._servers import Servers


def run(
    formula: str,
    inputs: Mapping[str, Any] | None = None,
    *,
    servers: Iterable[str],
    space: SpaceLike | None = None,
    outputs: Iterable[str] | None = None,
    tf32: bool = False,
    token: str | None = None,
    ca: File | None = None,
    cert: File | None = None,
    key: File | None = None,
    plaintext_token: bool | None = None,
) -> Any:
    """The formula's result as a lazy Dask array or, given `outputs`, a dict of them.

    Inputs are Dask arrays, other arrays and numbers. Their chunks cut the formula's axes, and each
    block of that grid runs on one of the `servers`. A formula that is wrong, or that cannot be cut
    so, is refused at once. The other arguments are those of `Pool.run` and `connect`.
    """
    if not isinstance(inputs, Mapping | None):
        raise ArgumentError(f"inputs must be a dict by name, not {type(inputs).__name__}")
    values = {name: _input(name, value) for name, value in (inputs or {}).items()}
    space = space if isinstance(space, Space) else Space(space)
    wanted = None if outputs is None else names(outputs, "outputs")
    cluster = Servers(names(servers, "servers"), token, ca, cert, key, plaintext_token)

    # A server judges the formula as a whole, so all that follows may take it to be valid.
    results = cluster.describe(formula, values, space, wanted)
    try:
        program = Program(formula, space.extents)
        types = cluster.describe(formula, values, space, [*results, *program.tensors])
        scope = Scope(formula, values, cluster, space.dynamic, tf32)
        for statement in program.statements(scope, results):
            scope.arrays[statement.name] = evaluate(statement, types[statement.name].dtype, scope)
    except RecursionError:
        raise ArgumentError("the formula has too long a chain of operations for Dask") from None
    if wanted is None:
        return scope.arrays[next(reversed(results))]
    return {name: scope.arrays[name] for name in wanted}


def _input(name: str, value: Any) -> Any:
    if isinstance(value, Tensor):
        raise ArgumentError(f"input {name} is resident on one server: download it first")
    if isinstance(value, float | int | np.generic):
        return value
    if not isinstance(value, da.Array):
        return da.from_array(as_array(value, f"input {name}"), chunks=-1)
    if any(map(math.isnan, value.shape)):
        raise ArgumentError(f"input {name} has chunks of unknown size: call compute_chunk_sizes()")
    return value
