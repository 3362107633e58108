"""The negative log-likelihood, which is what `cross_entropy` comes down to."""

from __future__ import annotations

from typing import Any

from .. import _hooks
from .._hooks import aten
from .._kernels.table import decomposed, differentiable, formula
from .._lowering import Axis, Operand, Result, axes, total
from .common import statistic

_NONE, _MEAN = 0, 1  # Reductions.


def _with_class(x: Operand, samples: list[Axis], label: Any) -> list[Any]:
    return [label] if x.ndim == 1 else [samples[0], label, *samples[1:]]


def _weight_of(weight: Operand | None, label: str) -> str:
    return weight.checked([label], [0]) if weight else "1"


@formula(aten.nll_loss_forward.default, aten.nll_loss2d_forward.default)
def _(
    results: list[Result],
    x: Operand,
    target: Operand,
    weight: Operand | None,
    reduction: int,
    ignored: int,
) -> None:
    loss, weights = results
    i = axes(target.shape)
    counts = f"{target[i]} != {ignored}"
    label = f"where({counts}, {target[i]}, 0)"
    chosen = x.checked(_with_class(x, i, label), [min(x.ndim - 1, 1)])
    share = _weight_of(weight, label)
    term = f"where({counts}, -{chosen} * {share}, 0)"
    if reduction == _NONE and x.ndim > 1:
        loss[i], weights[[]] = term, "0"
        return
    divisor = statistic(weights, [], total(f"where({counts}, {share}, 0)", i))[()]
    loss[[]] = total(term, i) + (f" / {divisor}" if reduction == _MEAN else "")


@formula(aten.nll_loss_backward.default, aten.nll_loss2d_backward.default)
def _(
    dx: Result,
    dy: Operand,
    x: Operand,
    target: Operand,
    weight: Operand | None,
    reduction: int,
    ignored: int,
    weights: Operand,
) -> None:
    i, c = axes(target.shape), Axis(x.shape[min(x.ndim - 1, 1)])
    counts = f"{target[i]} != {ignored}"
    slope = f"-{dy[i or axes(dy.shape)]} * {_weight_of(weight, f'where({counts}, {target[i]}, 0)')}"
    slope += f" / {weights[()]}" if reduction == _MEAN else ""
    dx[_with_class(x, i, c)] = f"where({c} == {target[i]} and {counts}, {slope}, 0)"


decomposed(aten.soft_margin_loss.default, aten.soft_margin_loss_backward.default)
for _loss in (aten.multi_margin_loss.default, aten.multilabel_margin_loss_forward.default):
    differentiable(_loss)(_hooks.decompositions[_loss])
