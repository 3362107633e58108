"""Matrix products, and distances between rows."""

from __future__ import annotations

import torch
from torch import Tensor

from .._hooks import aten
from .._kernels.table import differentiable, formula
from .._lowering import Axis, Operand, Result, axes, number, total
from .common import of_one_dtype


def _scaled(factor: float, text: str) -> str:
    return text if factor == 1 else f"{number(factor)} * {text}"


def _product(a: Operand, b: Operand, i: list[Axis], sums_batch: bool = False) -> str:
    """`i` has the result's axes. `a` and `b` are vectors, matrices or batches of matrices."""
    k = Axis(a.shape[-1])
    if b.ndim == 1:
        return total(f"{a[[*i, k]]} * {b[k]}", k)
    *batch, m, n = i
    summed = axes(a.shape[:1]) if sums_batch else []
    return total(f"{a[[*summed, *batch, m, k]]} * {b[[*summed, *batch, k, n]]}", summed, k)


@formula(
    *(aten.mm.default, aten.bmm.default, aten.mv.default, aten.dot.default, aten._int_mm.default),
    infer=of_one_dtype,
    is_product=True,
)
def _(y: Result, a: Operand, b: Operand) -> None:
    i = axes(y.shape)
    y[i] = _product(a, b, i)


@formula(
    *(aten.addmm.default, aten.baddbmm.default, aten.addbmm.default, aten.addmv.default),
    infer=of_one_dtype,
    is_product=True,
)
def _(y: Result, c: Operand, a: Operand, b: Operand, *, beta: float = 1, alpha: float = 1) -> None:
    if not y.dtype.is_floating_point:
        beta, alpha = int(beta), int(alpha)
    i = axes(y.shape)
    product = _scaled(alpha, _product(a, b, i, sums_batch=b.ndim == 3 and y.ndim == 2))
    y[i] = f"{product} + {_scaled(beta, c[i])}" if beta else product


@differentiable(aten._cdist_forward.default)
def _(a: Tensor, b: Tensor, p: float, compute_mode: int | None) -> Tensor:
    """The server stores no differences."""
    if not a.shape[-1]:
        return a @ b.mT
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, dim=-1)


@differentiable(aten._pdist_forward.default)
def _(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(x), len(x), 1, device=x.device)
    differences = x[first] - x[second]
    return torch.linalg.vector_norm(differences, p, dim=-1) if x.shape[1] else differences.sum(1)
