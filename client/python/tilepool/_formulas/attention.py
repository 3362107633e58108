"""Scaled dot-product attention."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _dtypes
from .._errors import ArgumentError
from .formula import Formula, Operand, annotation, element, numbered, operand


def attention(q: Any, k: Any, v: Any, mask: Any, causal: bool, scale: float | None) -> Formula:
    q, k, v = operand(q, "q"), operand(k, "k"), operand(v, "v")
    shapes = f"attention of q {q.shape}, k {k.shape} and v {v.shape}"
    if min(len(q.shape), len(k.shape), len(v.shape)) < 2:
        raise ArgumentError(f"{shapes}: each must be [..., rows, features]")
    if q.shape[-1] != k.shape[-1]:
        raise ArgumentError(f"{shapes}: q and k must have the same number of features")
    if k.shape[-2] != v.shape[-2]:
        raise ArgumentError(f"{shapes}: k and v must have the same number of rows")

    key_head, key_batch = _share_heads(q, k, shapes)
    value_head, value_batch = _share_heads(q, v, shapes)
    try:
        leading = np.broadcast_shapes(q.shape[:-2], key_batch, value_batch)
    except ValueError:
        raise ArgumentError(f"{shapes}: the leading dimensions do not broadcast") from None
    batch = numbered("b", len(leading) - 1)

    def read(name: str, rank: int, *last: str) -> str:
        indices = [*batch, *last]
        return element(name, indices[len(indices) - rank :])

    if scale is None:
        scale = 1 / math.sqrt(q.shape[-1] or 1)
    inputs = {"q": q, "k": k, "v": v, "scale": float(scale)}
    query = read("q", len(q.shape), "h", "i", "d")
    score = f"sum({query} * {read('k', len(k.shape), key_head, 'j', 'd')}, d) * scale"
    conditions = ["j <= i + size(j) - size(i)"] if causal else []
    if mask is not None:
        inputs["mask"] = mask = operand(mask, "mask")
        _check_mask(mask, (*leading, q.shape[-2], k.shape[-2]), shapes)
        if mask.dtype == np.bool_:
            conditions.append(read("mask", len(mask.shape), "h", "i", "j"))
        else:
            score += " + " + read("mask", len(mask.shape), "h", "i", "j")
    where = f", where={' and '.join(conditions)}" if conditions else ""
    result = read("o", len(leading) + 2, "h", "i", "e") + annotation([q, k, v], floating=True)
    value = read("v", len(v.shape), value_head, "j", "e")
    return Formula(f"{result} = sum(softmax({score}, j{where}) * {value}, j)", inputs)


def _share_heads(q: Operand, other: Operand, shapes: str) -> tuple[str, tuple[int, ...]]:
    """The head of `other` that query head `h` uses, and its leading shape as the queries see it."""
    heads, shared = (each.shape[-3] if len(each.shape) > 2 else 1 for each in (q, other))
    if heads == shared or min(heads, shared) <= 1:
        return "h", other.shape[:-2]
    if heads % shared:
        raise ArgumentError(f"{shapes}: {shared} heads cannot be shared evenly among {heads}")
    return f"h // {heads // shared}", (*other.shape[:-3], heads)


def _check_mask(mask: Operand, scores: tuple[int, ...], shapes: str) -> None:
    dtype = _dtypes.lookup(mask.dtype)
    if dtype.name != "bool" and not dtype.is_float:
        raise ArgumentError(f"{shapes}: the mask must be bool or float, not {dtype.name}")
    pairs = zip(reversed(mask.shape), reversed(scores), strict=False)
    if len(mask.shape) > len(scores) or any(extent not in (1, wanted) for extent, wanted in pairs):
        raise ArgumentError(f"{shapes}: the mask {mask.shape} does not broadcast to {scores}")
