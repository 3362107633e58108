"""What several subjects need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import torch

from .._hooks import Kernel, Operator
from .._kernels.formula import on_meta
from .._lowering import Axis, Operand, Result, axes, stored

_T = TypeVar("_T")


def wide(dtype: torch.dtype) -> torch.dtype:
    """That of intermediate values."""
    return torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype


def along(x: Operand, dim: int) -> tuple[list[Axis], int]:
    """Axes for `x`, of which the one at `dim` is whole. A tensor of rank 0 has one."""
    dim %= max(x.ndim, 1)
    return axes(x.shape or (1,), whole=[dim]), dim


def replaced(indices: Sequence[Any], dim: int, index: Any) -> list[Any]:
    return [*indices[:dim], index, *indices[dim + 1 :]]


def without(items: Sequence[_T], *dims: int) -> list[_T]:
    return [item for d, item in enumerate(items) if d not in dims]


def each_of(option: Sequence[int], count: int) -> list[int]:
    """A stride or a padding for each dimension, where one may stand for all."""
    return list(option) * count if len(option) == 1 else list(option)


def statistic(result: Result, rows: Sequence[Axis], text: str) -> Operand:
    """Makes a result, and returns it unrounded. `rows` has an axis of 1 where it was reduced."""
    if wide(result.dtype) == result.dtype:
        result[rows] = text
        return result
    exact = stored(rows, text, wide(result.dtype))
    result[rows] = exact[rows]
    return exact


def of_one_dtype(operator: Operator) -> Kernel:
    """PyTorch's checks, and one that only its real kernels make."""

    def infer(*args: Any, **kwargs: Any) -> Any:
        if len(dtypes := {arg.dtype for arg in args if isinstance(arg, torch.Tensor)}) > 1:
            listed = " and ".join(sorted(map(str, dtypes)))
            raise RuntimeError(f"{operator} needs its tensors to have the same dtype, not {listed}")
        return on_meta(operator)(*args, **kwargs)

    return infer
