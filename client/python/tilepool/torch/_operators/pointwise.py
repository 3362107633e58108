"""Operators whose each element comes from one element of each argument."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _hooks
from .._hooks import Kernel, Operator, aten
from .._kernels.fallback import call_with_numbers
from .._kernels.formula import contiguous
from .._kernels.table import formula
from .._lazy.values import Layout
from .._lowering import Number, Operand, Result, axes, cast, number, stored
from .._types import Unsupported


def _stand_in(argument: Any) -> Any:
    """A CPU tensor with at most two elements along each dimension, in the same order."""
    if not isinstance(argument, Tensor):
        return argument
    shape = [min(size, 2) for size in argument.shape]
    ranks = {stride: rank for rank, stride in enumerate(sorted({0, *argument.stride()}))}
    strides = [2 ** ranks[stride] // 2 for stride in argument.stride()]
    if argument.is_contiguous():
        return torch.ones(shape, dtype=argument.dtype, device="cpu")
    return torch.ones(sum(strides) + 1, dtype=argument.dtype, device="cpu").as_strided(
        shape, strides
    )


def on_stand_ins(operator: Operator) -> Kernel:
    """The CPU's own kernel says what is refused, and the result's dtype and order in memory."""

    def infer(*args: Any, **kwargs: Any) -> Layout:
        shape: Any = ()
        for argument in (*args, *kwargs.values()):
            shape = _hooks.broadcast(shape, getattr(argument, "shape", ()))
        named = {name: _stand_in(argument) for name, argument in kwargs.items()}
        small = call_with_numbers(operator, [*map(_stand_in, args)], named)
        if small.is_contiguous():
            return contiguous(shape, small.dtype)
        order = Layout.of(small).order()
        strides = contiguous([shape[d] for d in order], small.dtype).strides
        return Layout(
            small.dtype, tuple(shape), tuple(strides[order.index(d)] for d in range(len(order)))
        )

    return infer


class Element(str):
    """An argument's text at the result's point."""

    dtype: torch.dtype | None  # None for a number.
    has_dimensions: bool
    result: torch.dtype


def enter(table: dict[Any, Callable[..., str]]) -> None:
    """Each function takes its operator's arguments, with `Element`s for tensors and numbers."""
    for operators, expression in table.items():
        group = operators if isinstance(operators, tuple) else (operators,)
        formula(*group, infer=on_stand_ins)(_lowering(expression))


def _lowering(expression: Callable[..., str]) -> Kernel:
    def lower(y: Result, *args: Operand | Number, **kwargs: Operand | Number) -> None:
        i = axes(y.shape)

        def element(argument: Any) -> Any:
            if not isinstance(argument, Operand | Number):
                return argument
            text = Element(argument[i])
            text.dtype, text.result = getattr(argument, "dtype", None), y.dtype
            text.has_dimensions = argument.ndim > 0
            return text

        y[i] = expression(*map(element, args), **{k: element(v) for k, v in kwargs.items()})

    return lower


def _times(factor: Element | None, text: str) -> str:
    return text if factor is None else f"{factor} * ({text})"


def _kept(value: Element) -> str:
    """A number that is stored as it is must not take integers through floats."""
    is_alike = value.result.is_floating_point or value.dtype == value.result
    return value if is_alike else cast(value, value.result)


def _compared(sign: str) -> Callable[..., str]:
    """A number is first rounded to the dtype of the tensor."""

    def rounded(x: Element, other: Element) -> str:
        is_float = other.dtype is not None and other.dtype.is_floating_point
        is_weaker = x.dtype is None or (other.has_dimensions and not x.has_dimensions)
        return cast(x, other.dtype) if is_float and is_weaker and x.dtype != other.dtype else x

    return lambda a, b: f"{rounded(a, b)} {sign} {rounded(b, a)}"


def _divide(a: Element, b: Element, rounding_mode: str | None = None) -> str:
    if rounding_mode is None:
        return f"{a} / {b}"
    if rounding_mode == "floor":
        return f"{a} // {b}"
    if a.result.is_floating_point:
        return f"trunc({cast(f'{a} / {b}', a.result)})"
    return f"sign({a}) * sign({b}) * (abs({a}) // abs({b}))"


def _fmod(a: Element, b: Element) -> str:
    rest = f"(abs({a}) % abs({b}))"
    return f"copysign({rest}, {a})" if a.result.is_floating_point else f"sign({a}) * {rest}"


def _clamp(x: Element, low: Element | None = None, high: Element | None = None) -> str:
    raised = x if low is None else f"maximum({x}, {low})"
    return raised if high is None else f"minimum({raised}, {high})"


def _lerp(a: Element, b: Element, t: Element) -> str:
    return f"where(abs({t}) < 0.5, {a} + {t} * ({b} - {a}), {b} - ({b} - {a}) * (1 - {t}))"


_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _gelu_tanh(x: str) -> str:
    return f"tanh({_GELU_SCALE} * ({x} + {_GELU_CUBIC} * {x} ** 3))"


def _gelu_slope(x: str, approximate: str) -> str:
    if approximate == "none":
        density = f"exp(-0.5 * {x} ** 2) * {(2 * math.pi) ** -0.5}"
        return f"0.5 + 0.5 * erf({x} * {math.sqrt(0.5)}) + {x} * {density}"
    inner_slope = f"{_GELU_SCALE} * (1 + {3 * _GELU_CUBIC} * {x} ** 2)"
    return f"0.5 * (1 + {_gelu_tanh(x)} + {x} * (1 - {_gelu_tanh(x)} ** 2) * {inner_slope})"


def _nan_to_num(x: Element, nan: Any = None, posinf: Any = None, neginf: Any = None) -> str:
    if not x.result.is_floating_point:
        return x
    most = torch.finfo(x.result).max
    ends = f"where({x} == inf, {posinf or most}, where({x} == -inf, {neginf or -most}, {x}))"
    return f"where(isnan({x}), {nan or 0}, {ends})"


def _function(name: str) -> Callable[..., str]:
    return lambda *arguments: f"{name}({', '.join(arguments)})"


_SAME_NAME = """
    abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2 expm1
    floor hypot isinf isnan lgamma log log10 log1p log2 maximum minimum relu rsqrt sigmoid silu sin
    sinc sinh sqrt tan tanh trunc"""

enter({getattr(aten, name): _function(name) for name in _SAME_NAME.split()})
enter(  # Arithmetic
    {
        aten.add: lambda a, b, alpha=None: f"{a} + {_times(alpha, b)}",
        aten.sub: lambda a, b, alpha=None: f"{a} - {_times(alpha, b)}",
        aten.rsub: lambda a, b, alpha=None: f"{b} - {_times(alpha, a)}",
        aten.mul: lambda a, b: f"{a} * {b}",
        aten.div: _divide,
        aten.floor_divide: lambda a, b: f"{a} // {b}",
        aten.remainder: lambda a, b: f"{a} % {b}",
        aten.fmod: _fmod,
        aten.neg: lambda x: f"-{x}",
        aten.reciprocal: lambda x: f"1 / {x}",
        aten.addcmul: lambda x, a, b, value=None: f"{x} + {_times(value, a)} * {b}",
        aten.addcdiv: lambda x, a, b, value=None: f"{x} + {_times(value, a)} / {b}",
        aten.lerp: _lerp,
        aten.round.default: _function("round"),
        aten.frac: lambda x: f"{x} - trunc({x})",
        (aten.sign, aten.sgn): lambda x: f"({x} > 0) - ({x} < 0)",
        aten.angle: lambda x: f"where(isnan({x}), nan, where({x} < 0, pi, 0))",
    }
)
enter(  # Conditions and bits
    {
        aten.eq: _compared("=="),
        aten.ne: _compared("!="),
        aten.lt: _compared("<"),
        aten.le: _compared("<="),
        aten.gt: _compared(">"),
        aten.ge: _compared(">="),
        aten.isposinf: lambda x: f"{x} == inf",
        aten.isneginf: lambda x: f"{x} == -inf",
        aten.signbit: lambda x: f"copysign(1, {x}) < 0",
        aten.logical_not: lambda x: f"not bool({x})",
        aten.logical_and: lambda a, b: f"bool({a}) and bool({b})",
        aten.logical_or: lambda a, b: f"bool({a}) or bool({b})",
        aten.logical_xor: lambda a, b: f"bool({a}) ^ bool({b})",
        aten.bitwise_not: lambda x: f"~{x}",
        aten.bitwise_and: lambda a, b: f"{a} & {b}",
        aten.bitwise_or: lambda a, b: f"{a} | {b}",
        aten.bitwise_xor: lambda a, b: f"{a} ^ {b}",
        (aten.bitwise_left_shift, aten.__lshift__): lambda a, b: f"{a} << {b}",
        (aten.bitwise_right_shift, aten.__rshift__): lambda a, b: f"{a} >> {b}",
    }
)
enter(  # Choices
    {
        aten.where.self: lambda condition, a, b: f"where(bool({condition}), {a}, {b})",
        aten.masked_fill: lambda x, mask, value: f"where({mask}, {_kept(value)}, {x})",
        aten.clamp: _clamp,
        aten.clamp_min: _function("maximum"),
        aten.clamp_max: _function("minimum"),
        aten.fmax: lambda a, b: f"where({a} >= {b} or isnan({b}), {a}, {b})",
        aten.fmin: lambda a, b: f"where({a} <= {b} or isnan({b}), {a}, {b})",
        aten.nan_to_num: _nan_to_num,
    }
)
enter(  # Activations, and their gradients
    {
        aten.gelu: lambda x, approximate="none": (
            f"gelu({x})" if approximate == "none" else f"0.5 * {x} * (1 + {_gelu_tanh(x)})"
        ),
        aten.gelu_backward: lambda dy, x, approximate="none": (
            f"{dy} * ({_gelu_slope(x, approximate)})"
        ),
        aten.silu_backward.default: lambda dy, x: (
            f"{dy} * sigmoid({x}) * (1 + {x} * (1 - sigmoid({x})))"
        ),
        aten.sigmoid_backward: lambda dy, y: f"{dy} * {y} * (1 - {y})",
        aten.tanh_backward: lambda dy, y: f"{dy} * (1 - {y} ** 2)",
        aten.threshold: lambda x, limit, value: f"where({x} <= {limit}, {_kept(value)}, {x})",
        aten.threshold_backward: lambda dy, x, limit: f"where({x} <= {limit}, 0, {dy})",
        aten.softplus: lambda x, beta=1, limit=20: (
            f"where({x} * {beta} > {limit}, {x}, softplus({x} * {beta}) / {beta})"
        ),
        aten.mish: lambda x: f"{x} * tanh(softplus({x}))",
        (aten.hardshrink_backward, aten.softshrink_backward): lambda dy, x, limit: (
            f"where(abs({x}) <= {limit}, 0, {dy})"
        ),
        aten.native_dropout_backward: lambda dy, kept, scale: f"{dy} * {kept} * {scale}",
    }
)

# ---- Powers ----

_POWERS = {0: "1", 1: "{}", 0.5: "sqrt({})", -0.5: "rsqrt({})", 2: "{} ** 2", 3: "{} ** 3"}
_POWERS |= {-1: "1 / {}", -2: "1 / {} ** 2"}


@formula(aten.pow.Tensor_Scalar, infer=on_stand_ins)
def _(y: Result, x: Operand, exponent: float) -> None:
    i = axes(y.shape)
    if y.dtype.is_floating_point and exponent in _POWERS:
        y[i] = _POWERS[exponent].format(x[i])
    elif y.dtype.is_floating_point:
        y[i] = f"{x[i]} ** {number(exponent)}"
    else:
        _whole_power(y, x, number(exponent), int(exponent).bit_length())


@formula(aten.pow.Tensor_Tensor, aten.pow.Scalar, infer=on_stand_ins)
def _(y: Result, x: Operand | Number, exponent: Operand | Number) -> None:
    i = axes(y.shape)
    if y.dtype.is_floating_point:
        y[i] = f"{x[i]} ** {exponent[i]}"
    elif y.dtype == torch.bool:
        raise Unsupported("its result is a bool")
    else:
        _whole_power(y, x, exponent, 8 * y.dtype.itemsize)


def _whole_power(y: Result, x: Operand | Number, exponent: Operand | Number, bits: int) -> None:
    """By squaring, since the language's `**` gives floats. The product wraps."""
    i = axes(y.shape)
    square, product = stored(i, x[i], y.dtype), stored(i, "1", y.dtype)
    for bit in range(min(bits, 63)):
        factor = f"where(({exponent[i]} >> {bit}) & 1 == 1, {square[i]}, 1)"
        product = stored(i, f"{product[i]} * {factor}", y.dtype)
        square = stored(i, f"{square[i]} * {square[i]}", y.dtype)
    y[i] = f"where({exponent[i]} < 0 and abs({x[i]}) != 1, 0, {product[i]})"
