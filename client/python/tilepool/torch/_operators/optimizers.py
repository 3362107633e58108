"""The `fused=True` optimisers, and `GradScaler`. The `foreach` ones need nothing of their own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._hooks import aten
from .._kernels.table import direct


def _writer(found_inf: Tensor | None) -> Callable[[Tensor, Tensor], Tensor]:
    """A step changes nothing if the gradients overflowed."""
    if found_inf is None:
        return lambda target, value: target.copy_(value)
    return lambda target, value: target.copy_(
        torch.where(found_inf.reshape(()) == 1, target, value)
    )


def _unscaled(gradient: Tensor, scale: Tensor | None, maximize: bool, write: Any) -> Tensor:
    if scale is not None:
        write(gradient, gradient / scale.reshape(()))
    return (-gradient if maximize else gradient).to(
        torch.promote_types(gradient.dtype, torch.float32)
    )


def _adam(is_decoupled: bool) -> Callable[..., None]:
    def step(
        weights: Sequence[Tensor],
        gradients: Sequence[Tensor],
        means: Sequence[Tensor],
        squares: Sequence[Tensor],
        peaks: Sequence[Tensor],
        counts: Sequence[Tensor],
        *,
        lr: float | Tensor,
        beta1: float,
        beta2: float,
        weight_decay: float,
        eps: float,
        amsgrad: bool,
        maximize: bool,
        grad_scale: Tensor | None = None,
        found_inf: Tensor | None = None,
    ) -> None:
        write = _writer(found_inf)
        for at, weight in enumerate(weights):
            g = _unscaled(gradients[at], grad_scale, maximize, write)
            w = weight.to(g.dtype)
            if weight_decay and is_decoupled:
                w = w * (1 - lr * weight_decay)
            elif weight_decay:
                g = g.add(w, alpha=weight_decay)
            mean = write(means[at], means[at].to(g.dtype).lerp(g, 1 - beta1))
            square = write(squares[at], (squares[at] * beta2).addcmul(g, g, value=1 - beta2))
            if amsgrad:
                square = write(peaks[at], peaks[at].maximum(square))
            first, second = (-torch.expm1(counts[at] * _log(beta)) for beta in (beta1, beta2))
            write(weight, w - mean * (lr / first) / (square.sqrt() * second.rsqrt() + eps))

    return step


def _log(beta: float) -> float:
    return math.log(beta) if beta else -math.inf


direct(aten._fused_adam_.default, aten._fused_adam_.tensor_lr)(_adam(is_decoupled=False))
direct(aten._fused_adamw_.default, aten._fused_adamw_.tensor_lr)(_adam(is_decoupled=True))


@direct(aten._fused_sgd_.default, aten._fused_sgd_.tensor_lr)
def _(
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    velocities: Sequence[Tensor],
    *,
    weight_decay: float,
    momentum: float,
    lr: float | Tensor,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    write = _writer(found_inf)
    for at, weight in enumerate(weights):
        g = _unscaled(gradients[at], grad_scale, maximize, write)
        g = g.add(weight, alpha=weight_decay) if weight_decay else g
        if momentum:
            velocity = g if is_first_step else velocities[at] * momentum + g * (1 - dampening)
            write(velocities[at], velocity)
            g = g.add(velocity, alpha=momentum) if nesterov else velocity
        write(weight, weight - g * lr)


@direct(aten._amp_foreach_non_finite_check_and_unscale_.default)
def _(gradients: Sequence[Tensor], found_inf: Tensor, inverse_scale: Tensor) -> None:
    for gradient in gradients:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inverse_scale.reshape(()))


@direct(aten._amp_update_scale_.default)
def _(
    scale: Tensor, run: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> Tensor:
    has_failed = found_inf.reshape(()) != 0
    is_due = run + 1 == interval
    grown = torch.where(is_due & (scale * growth).isfinite(), scale * growth, scale)
    run.copy_(torch.where(has_failed | is_due, 0, run + 1))
    return scale.copy_(torch.where(has_failed, scale * backoff, grown))
