"""Scaled dot-product attention and its gradient, which store no scores when those are many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _hooks
from .._hooks import aten
from .._kernels.formula import Formula, on_meta
from .._kernels.table import direct
from .._lowering import (
    Axis,
    Number,
    Operand,
    Result,
    axes,
    position,
    random,
    reduced,
    stored,
    total,
)
from .common import wide


class _Pairs:
    """Each query with each key. Keys have fewer heads than queries if those are grouped."""

    def __init__(
        self,
        q: Operand,
        k: Operand,
        v: Operand,
        mask: Operand | None,
        seed: Operand | None,
        scale: Number,
        rate: Number,
        is_causal: bool,
    ) -> None:
        *batch, heads, queries, depth = q.shape
        self.batch, self.head, self.member = (
            axes(batch),
            Axis(k.shape[-3]),
            Axis(heads // k.shape[-3]),
        )
        self.i, self.j, self.d, self.e = axes(
            (queries, *k.shape[-2:-1], depth, v.shape[-1]), whole=range(4)
        )
        self.rows = [*self.batch, self.head, self.member, self.i]
        self.keys = [*self.batch, self.head, self.j]
        self.all = [*self.rows, self.j]
        self.query, self.key = self.of_row(q, self.d), k[[*self.keys, self.d]]
        self.value = v[[*self.keys, self.e]]
        self.score = f"{total(f'{self.query} * {self.key}', self.d)} * {scale}"
        self.seen = f"{self.j} <= {self.i}" if is_causal else ""
        if mask and mask.dtype == torch.bool:
            self.seen = self.of_row(mask, self.j)
        elif mask:
            self.score += f" + {self.of_row(mask, self.j)}"
        self.kept = ""  # A factor.
        if seed:
            self.kept = (
                f" * where({random(position(self.all), seed[()])} < {rate}, 0, 1 / (1 - {rate}))"
            )

    def of_row(self, x: Operand, *last: Axis) -> str:
        heads = (self.head.extent, self.member.extent)
        return x.view(lambda each: each.unflatten(len(self.batch), heads))[[*self.rows, *last]]

    def make(self, y: Result, last: Axis, text: str) -> None:
        """`y` has a row for each query, and its heads may lie inside those."""
        order = y.layout.order()
        groups = [*([axis] for axis in self.batch), [self.head, self.member], [self.i], [last]]
        y.assign_in_memory_order([axis for d in order for axis in groups[d]], text)


def _lower(results: list[Result], *arguments: Any) -> None:
    (o, logsumexp), pairs = results, _Pairs(*arguments)
    rows, j, seen = pairs.rows, pairs.j, pairs.seen
    logsumexp[rows] = reduced("logsumexp", pairs.score, j, where=seen)
    weight = reduced("softmax", pairs.score, j, where=seen)
    if pairs.kept:
        weight = f"{o.type}(exp({pairs.score} - {_divisor(pairs, logsumexp)}){pairs.kept})"
    pairs.make(o, pairs.e, total(f"{weight} * {pairs.value}", j, where=seen if pairs.kept else ""))


def _divisor(pairs: _Pairs, logsumexp: Operand) -> str:
    """A query that sees no key has weights of 0."""
    own = pairs.of_row(logsumexp)
    return stored(pairs.rows, f"where({own} == -inf, inf, {own})", logsumexp.dtype)[pairs.rows]


def _lower_gradient(
    results: list[Result], do: Operand, o: Operand, logsumexp: Operand, *arguments: Any
) -> None:
    (dq, dk, dv, dmask), pairs = results, _Pairs(*arguments)
    every, seen, exact = pairs.all, pairs.seen, wide(o.dtype)
    upstream = pairs.of_row(do, pairs.e)
    delta = stored(pairs.rows, total(f"{upstream} * {pairs.of_row(o, pairs.e)}", pairs.e), exact)
    weight = f"exp({pairs.score} - {_divisor(pairs, logsumexp)})"
    weight = stored(every, f"where({seen}, {weight}, 0)" if seen else weight, exact)[every]
    dweight = total(f"{upstream} * {pairs.value}", pairs.e) + pairs.kept
    slope = f"{weight} * ({dweight} - {delta[pairs.rows]})"
    # Factors of the operands' dtype go on tensor cores.
    slope = stored(every, slope, o.dtype)[every]
    scale, queries = arguments[5], (pairs.member, pairs.i)
    seen = seen if arguments[7] else ""  # Only a bound saves work, and the weights are 0 already.
    pairs.make(dq, pairs.d, f"{total(f'{slope} * {pairs.key}', pairs.j, where=seen)} * {scale}")
    dk[[*pairs.keys, pairs.d]] = (
        f"{total(f'{slope} * {pairs.query}', *queries, where=seen)} * {scale}"
    )
    dropped = f"{o.type}({weight}{pairs.kept})"
    dv[[*pairs.keys, pairs.e]] = total(f"{dropped} * {upstream}", *queries, where=seen)
    dmask[every] = slope


def _like(x: Tensor, depth: int) -> Tensor:
    """Dense, with the heads inside the rows if they are so in `x`."""
    *batch, heads, rows, _ = x.shape
    if x.stride(-3) < x.stride(-2):
        return x.new_empty((*batch, rows, heads, depth)).transpose(-2, -3)
    return x.new_empty((*batch, heads, rows, depth))


def _results(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return _like(q, v.shape[-1]), q.new_empty(q.shape[:-1], dtype=wide(q.dtype))


def _gradients(do: Tensor, o: Tensor, logsumexp: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    q, k, v = arguments[:3]
    return *(_like(x, x.shape[-1]) for x in (q, k, v)), q.new_empty((*q.shape[:-1], k.shape[-2]))


_PARAMETERS = (
    "Tensor q, Tensor k, Tensor v, Tensor? mask, Tensor? seed, "
    "float scale, float rate, bool is_causal"
)
_attend = _hooks.define(
    f"attention({_PARAMETERS}) -> (Tensor, Tensor)",
    Formula("aten::scaled_dot_product_attention", _lower, on_meta(_results), True, inputs=(5, 6)),
    _results,
)
_differentiate = _hooks.define(
    f"attention_backward(Tensor do, Tensor o, Tensor logsumexp, {_PARAMETERS})"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    Formula("attention's gradient", _lower_gradient, on_meta(_gradients), True, inputs=(8, 9)),
    _gradients,
)


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        o, logsumexp = _attend(*arguments)
        context.save_for_backward(o, logsumexp, *arguments[:5])
        context.options = arguments[5:]
        return o

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, do: Tensor) -> tuple[Tensor | None, ...]:
        *gradients, dmask = _differentiate(do, *context.saved_tensors, *context.options)
        return *gradients, dmask if context.needs_input_grad[3] else None, None, None, None, None


def _check(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, rate: float
) -> None:
    if not (q.dtype == k.dtype == v.dtype and q.is_floating_point()):
        raise RuntimeError(
            f"query, key and value need one dtype, not {q.dtype}, {k.dtype} and {v.dtype}"
        )
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        shapes = ", ".join(str(list(x.shape)) for x in (q, k, v))
        raise RuntimeError(f"the shapes of query, key and value do not fit: {shapes}")
    if mask is not None and is_causal:
        raise RuntimeError("Explicit attn_mask should not be set when is_causal=True")
    if mask is not None and mask.dtype not in (torch.bool, torch.float32, q.dtype):
        raise RuntimeError(f"Expected attn_mask to be bool, float or {q.dtype}, not {mask.dtype}")
    if not 0 <= rate <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {rate}")


def _aligned(q: Tensor, k: Tensor, v: Tensor, is_grouped: bool) -> Sequence[Tensor]:
    """With one batch, and as many heads of keys as of values, which divide the queries'."""
    q, k, v = (x if x.ndim > 2 else x[None] for x in (q, k, v))
    if is_grouped and (q.shape[-3] % k.shape[-3] or q.shape[-3] % v.shape[-3]):
        raise RuntimeError(
            "Number of heads in key and value must divide the number of heads in query"
        )
    if is_grouped and k.shape[-3] != v.shape[-3]:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    own = 3 if is_grouped else 2
    if q.shape[:-own] == k.shape[:-own] == v.shape[:-own]:
        return q, k, v
    batch = torch.broadcast_shapes(*(x.shape[:-own] for x in (q, k, v)))
    return [x.expand(*batch, *x.shape[-own:]) for x in (q, k, v)]


@direct(aten.scaled_dot_product_attention.default, above_autograd=True)
def _(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    rate: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    _check(q, k, v, mask, is_causal, rate)
    has_heads = max(q.ndim, k.ndim, v.ndim) > 2
    q, k, v = _aligned(q, k, v, enable_gqa)
    if mask is not None:
        mask = mask.expand(*q.shape[:-1], k.shape[-2])
    seed = torch.randint(2**62, (), device=q.device) if rate else None
    scale = max(int(q.shape[-1]), 1) ** -0.5 if scale is None else scale
    arguments = (q, k, v, mask, seed, scale, rate, is_causal)
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in arguments[:4]):
        o = _Attention.apply(*arguments)
    else:
        o = _attend(*arguments)[0]
    return o if has_heads else o[0]
