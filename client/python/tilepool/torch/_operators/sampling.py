"""Random numbers. They are the same on every device of the pool, and not the CPU's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._hooks import Kernel, aten
from .._kernels.formula import on_meta
from .._kernels.table import composite, decomposed, direct, formula
from .._lowering import Axis, Number, Operand, Result, axes, cast, number, random
from .indexing import require


def _like_first(
    condition: Callable[..., bool], rule: str, is_real: bool = True
) -> Callable[[Any], Kernel]:
    """The result is like the first argument, if the others meet the condition."""

    def shapes(x: Tensor, *parameters: Any) -> Tensor:
        if not condition(*parameters) or (is_real and not x.is_floating_point()):
            raise RuntimeError(f"{rule}, but got {list(parameters)} for a tensor of {x.dtype}")
        return torch.empty_like(x)

    return lambda _: on_meta(shapes)


def _unit(i: list[Axis], dtype: torch.dtype) -> str:
    """Uniform in [0, 1), with as many bits as the dtype can use."""
    return f"({random(i)} + {random(i)} / 2 ** 24)" if dtype == torch.float64 else random(i)


def _exponential(i: list[Axis], dtype: torch.dtype) -> str:
    """It is never 0."""
    least = 2.0**-49 if dtype == torch.float64 else 2.0**-25
    return f"-log1p(-maximum({_unit(i, dtype)}, {least}))"


def _whole(i: list[Axis]) -> str:
    """Any 64 bits."""
    return (
        "(" + " ^ ".join(f"(i64({random(i)} * {2**24}) << {shift})" for shift in (0, 24, 48)) + ")"
    )


@formula(
    aten.uniform.default, infer=_like_first(lambda a=0, b=1: a <= b, "uniform_ needs from <= to")
)
def _(y: Result, x: Operand, low: float = 0.0, high: float = 1.0) -> None:
    i = axes(y.shape)
    value = cast(f"{number(low)} + {number(high - low)} * {_unit(i, y.dtype)}", y.dtype)
    y[i] = f"where({value} < {cast(number(high), y.dtype)}, {value}, {number(low)})"


@formula(
    aten.normal_functional.default,
    infer=_like_first(lambda m=0, s=1: s >= 0, "normal needs std >= 0"),
)
def _(y: Result, x: Operand, mean: float = 0.0, std: float = 1.0) -> None:
    i = axes(y.shape)
    unit = f"sqrt(2 * {_exponential(i, y.dtype)}) * cos(2 * pi * {_unit(i, y.dtype)})"
    y[i] = f"{number(mean)} + {number(std)} * {unit}"


@formula(
    aten.exponential.default,
    infer=_like_first(lambda rate=1: rate > 0, "exponential_ needs lambda > 0"),
)
def _(y: Result, x: Operand, rate: float = 1.0) -> None:
    i = axes(y.shape)
    y[i] = f"maximum({_exponential(i, y.dtype)} / {number(rate)}, {torch.finfo(y.dtype).tiny})"


@formula(
    aten.geometric.default,
    infer=_like_first(lambda p: 0 < p < 1, "geometric_ needs p in (0, 1)", False),
)
def _(y: Result, x: Operand, p: float) -> None:
    i = axes(y.shape)
    y[i] = f"ceil({_exponential(i, y.dtype)} / {number(-math.log1p(-p))})"


def _is_chance(p: Any = 0.5) -> bool:
    return isinstance(p, Tensor) or 0 <= p <= 1


@formula(aten.bernoulli.p, infer=_like_first(_is_chance, "bernoulli_ needs p in [0, 1]", False))
def _(y: Result, x: Operand, p: float = 0.5) -> None:
    i = axes(y.shape)
    y[i] = f"{random(i)} < {number(p)}"


@composite(aten.bernoulli.Tensor)
def _(x: Tensor, p: Tensor) -> Tensor:
    p = p.to(x.device).expand(x.shape)
    require(((p >= 0) & (p <= 1)).all(), "a probability is not in [0, 1]")
    return (torch.rand(x.shape, device=x.device) < p).to(x.dtype)


def _is_range(low: int = 0, high: int | None = None) -> bool:
    return high is None or low < high


@formula(
    getattr(aten.random, "from"), infer=_like_first(_is_range, "random_ needs from < to", False)
)
def integers(y: Result, x: Operand, low: int = 0, high: int | None = None) -> None:
    if high is None and y.dtype.is_floating_point:
        high = round(2 / torch.finfo(y.dtype).eps) + 1
    elif high is None:
        high = 2 if y.dtype == torch.bool else torch.iinfo(y.dtype).max + 1
    i = axes(y.shape)
    if high - low < 2**63:
        y[i] = f"{number(low)} + {_whole(i)} % {number(high - low)}"
    else:  # The bits are folded into the range, which has at least half of their values.
        bits = _whole(i)
        y[i] = f"where({number(low)} <= {bits} <= {number(high - 1)}, {bits}, {bits} ^ (1 << 63))"


formula(
    aten.random.default,
    aten.random.to,
    infer=_like_first(lambda high=1: high > 0, "random_ needs to > 0", False),
)(lambda y, x, high=None: integers(y, x, 0, high))


@formula(aten.native_dropout.default)
def _(results: list[Result], x: Operand, rate: Number, is_training: bool | None) -> None:
    (y, kept), i = results, axes(x.shape)
    if is_training is False:
        y[i], kept[i] = x[i], "True"
    else:
        kept[i] = f"{random(i)} >= {rate}"
        y[i] = f"{x[i]} * where({kept[i]}, 1 / (1 - {rate}), 0)"


@composite(aten.randperm.default, aten.randperm.generator)
def _(count: int, *, dtype: torch.dtype | None = None, device: torch.device, **_: Any) -> Tensor:
    keys = torch.empty(count, dtype=torch.int64, device=device).random_()
    return keys.argsort().to(dtype or torch.int64)


@composite(aten.multinomial.default)
def _(p: Tensor, count: int, replacement: bool = False) -> Tensor:
    if p.ndim not in (1, 2) or not p.is_floating_point() or count <= 0:
        raise RuntimeError("multinomial needs 1 or 2 dimensions of floats, and some samples")
    if count > p.shape[-1] and not replacement:
        raise RuntimeError(
            "cannot sample n_sample > prob_dist.size(-1) samples without replacement"
        )
    p = p.to(torch.promote_types(p.dtype, torch.float32))
    is_valid = (p.amin(-1) >= 0) & (p.amax(-1) > 0) & (p.amax(-1) < math.inf)
    require(is_valid.all(), "the probabilities have inf, nan or a negative element, or sum to 0")
    if replacement and count > 1:
        sums = p.double().cumsum(-1)
        points = sums.new_empty((*p.shape[:-1], count)).uniform_() * sums[..., -1:]
        return torch.searchsorted(sums, points, right=True)
    speeds = p / torch.empty_like(p).exponential_()  # Of a race, which each wins with its chance.
    return speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices


@direct(aten.rrelu_with_noise.default)
def _(
    x: Tensor, noise: Tensor, low: float = 1 / 8, high: float = 1 / 3, is_training: bool = False
) -> Tensor:
    if not is_training:
        return torch.nn.functional.leaky_relu(x, (low + high) / 2)
    return x * noise.copy_(torch.where(x <= 0, torch.empty_like(x).uniform_(low, high), 1))


decomposed(aten.cauchy.default, aten.log_normal.default)
