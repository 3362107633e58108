"""Special functions that the language lacks, from series, integrals and recurrences.

They compute in f64 whatever their dtype, since their terms cancel.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from fractions import Fraction

import torch

from .._hooks import aten
from .._kernels.table import formula
from .._lowering import Axis, Operand, Result, axes, reduced, stored, total
from .._types import Unsupported
from .pointwise import enter, on_stand_ins


def _in_f64(expression: Callable[..., str]) -> Callable[..., str]:
    return lambda *arguments: expression(*(f"f64({each})" for each in arguments))


def _series(x: str, coefficients: list[float]) -> str:
    """From the constant term on."""
    text = repr(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        text = f"({coefficient!r} + {x} * {text})"
    return text


# ---- The gamma function's derivatives ----

_BERNOULLI = [
    Fraction(each)
    for each in ["1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6", "-3617/510"]
]
_SHIFT = 16  # So many terms are summed, after which an asymptotic series is exact enough.


def _zeta(s: str, q: str) -> str:
    """Hurwitz's, by the formula of Euler and Maclaurin."""
    k, far = Axis(_SHIFT, fixed=True), f"({q} + {_SHIFT})"
    tail = "0"
    for j, bernoulli in reversed(list(enumerate(_BERNOULLI, 1))):
        rise = f"({s} + {2 * j - 1}) * ({s} + {2 * j}) / {far} ** 2"
        tail = f"({float(bernoulli / math.factorial(2 * j))!r} + {rise} * {tail})"
    rest = f"{far} ** -{s} * ({far} / ({s} - 1) + 0.5 + {s} / {far} * {tail})"
    return f"({total(f'({q} + {k}) ** -{s}', k)} + {rest})"


def _digamma(x: str) -> str:
    k, positive = Axis(_SHIFT, fixed=True), f"where({x} < 0, 1 - {x}, {x})"
    far = f"({positive} + {_SHIFT})"
    tail = _series(
        f"{far} ** -2", [0.0, *(float(b / (2 * j)) for j, b in enumerate(_BERNOULLI, 1))]
    )
    value = f"log({far}) - 0.5 / {far} - {tail} - {total(f'1 / ({positive} + {k})', k)}"
    reflection = f"where({x} == floor({x}), nan, pi / tan(pi * ({x} - round({x}))))"
    return f"{value} - where({x} < 0, {reflection}, 0)"


@formula(aten.polygamma.default, infer=on_stand_ins)
def _(y: Result, n: int, x: Operand) -> None:
    """Below 0 it is reflected, and the derivatives of the cotangent are polynomials in it."""
    i = axes(y.shape)
    at = f"f64({x[i]})"
    if n == 0:
        y[i] = _digamma(at)
        return
    if n > _SHIFT:
        raise Unsupported(f"its order is over {_SHIFT}")
    slopes = [0.0, 1.0]
    for _ in range(n):
        derivative = [0.0, 0.0, *(k * c for k, c in enumerate(slopes[1:], 1)), 0.0, 0.0]
        slopes = [-(a + b) for a, b in zip(derivative, derivative[2:], strict=False)]
    cotangent = _series(f"(1 / tan(pi * ({at} - round({at}))))", slopes)
    size = f"{math.factorial(n)} * {_zeta(str(n + 1), f'where({at} < 0, 1 - {at}, {at})')}"
    mirrored = f"-{size} - {math.pi ** (n + 1)} * {cotangent}"
    reflected = f"where({at} == floor({at}), {(-1) ** (n + 1)} * inf, {mirrored})"
    y[i] = f"where({at} < 0, {reflected}, {(-1) ** (n + 1)} * {size})"


# ---- Bessel functions ----

_POINTS = 48  # The midpoint rule is exact for so smooth and periodic an integrand,
_FAR = 30  # up to where an asymptotic series takes over.


def _hankel(order: int) -> list[float]:
    factors = ((4 * order**2 - (2 * k - 1) ** 2) / (8 * k) for k in range(1, 14))
    return list(itertools.accumulate(factors, operator.mul, initial=1.0))


def _mean_over_half_turn(integrand: Callable[[str], str]) -> str:
    k = Axis(_POINTS, fixed=True)
    return reduced("mean", integrand(f"(({k} + 0.5) * {math.pi / _POINTS})"), k)


def _scaled_i(order: int, x: str) -> str:
    """Times `exp(-abs(x))`. The integral is Poisson's, which keeps its digits near 0."""
    size = f"abs({x})"
    near = _mean_over_half_turn(lambda t: f"exp({size} * (cos({t}) - 1)) * sin({t}) ** {2 * order}")
    far = f"{_series(f'(-1 / {size})', _hankel(order))} * rsqrt(2 * pi * {size})"
    return f"where({size} < {_FAR}, {near} * {x} ** {order}, {far} * sign({x}) ** {order})"


def _j(order: int, x: str) -> str:
    size, terms = f"abs({x})", _hankel(order)
    near = _mean_over_half_turn(lambda t: f"cos({x} * cos({t})) * sin({t}) ** {2 * order}")
    phase = f"({size} - {(2 * order + 1) * math.pi / 4})"
    even, odd = (_series(f"(-1 / {size} ** 2)", terms[first::2]) for first in (0, 1))
    far = f"sqrt(2 / (pi * {size})) * ({even} * cos({phase}) - {odd} / {size} * sin({phase}))"
    return f"where({size} < {_FAR}, {near} * {x} ** {order}, {far} * sign({x}) ** {order})"


def _erfcx(x: str) -> str:
    factors = (-(2 * k - 1) / 2 for k in range(1, 9))
    tail = _series(f"{x} ** -2", list(itertools.accumulate(factors, operator.mul, initial=1.0)))
    return f"where({x} < 25, exp({x} ** 2) * erfc({x}), {tail} / ({x} * sqrt(pi)))"


@formula(aten.special_ndtri.default, infer=on_stand_ins)
def _(y: Result, p: Operand) -> None:
    """`erfinv` has no digits far in a tail, so Newton's method solves for the logarithm there."""
    i = axes(y.shape)
    tail = f"minimum(f64({p[i]}), 1 - f64({p[i]}))"
    x = stored(
        i, f"where({tail} > 1e-3, erfinv(1 - 2 * {tail}), sqrt(-log({tail})))", torch.float64
    )[i]
    for _ in range(4):
        step = f"(log({_erfcx(x)} / (2 * {tail})) - {x} ** 2) * {_erfcx(x)} * sqrt(pi) / 2"
        x = stored(i, f"where(0 < {tail} <= 1e-3, {x} + {step}, {x})", torch.float64)[i]
    y[i] = f"copysign({x}, {p[i]} - 0.5) * sqrt(2)"


enter(
    {
        aten.digamma: _in_f64(_digamma),
        (aten.i0, aten.special_modified_bessel_i0): _in_f64(
            lambda x: f"{_scaled_i(0, x)} * exp(abs({x}))"
        ),
        (aten.special_i1, aten.special_modified_bessel_i1): _in_f64(
            lambda x: f"{_scaled_i(1, x)} * exp(abs({x}))"
        ),
        aten.special_i0e: _in_f64(lambda x: _scaled_i(0, x)),
        aten.special_i1e: _in_f64(lambda x: _scaled_i(1, x)),
        aten.special_bessel_j0: _in_f64(lambda x: _j(0, x)),
        aten.special_bessel_j1: _in_f64(lambda x: _j(1, x)),
        aten.special_spherical_bessel_j0: lambda x: (
            f"where({x} == 0, 1, where(isinf({x}), 0, sin({x}) / {x}))"
        ),
        aten.special_erfcx: _in_f64(_erfcx),
    }
)


@formula(aten.frexp.Tensor)
def _(results: list[Result], x: Operand) -> None:
    (fraction, exponent), i = results, axes(x.shape)
    size = f"abs(f64({x[i]}))"
    guess = f"floor(log2({size}))"  # One too many, just below a power of two.
    exponent[i] = f"where(0 < {size} < inf, {guess} + (exp2({guess}) <= {size}), 0)"
    half = f"({exponent[i]} // 2)"
    fraction[i] = f"f64({x[i]}) * exp2(-{half}) * exp2({half} - {exponent[i]})"
