"""Random values that stay in [low, high), whatever their type rounds to."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import ml_dtypes

from .. import _dtypes
from .._dtypes import Dtype
from .._errors import ArgumentError
from .formula import Formula
from .recipes import recipe

Value = tuple[str, dict[str, Any]]  # An expression, and the numbers that it reads.

_DRAW = "random(seed, {position})"
_SCALED = f"low + (high - low) * {_DRAW}"
# Within this of 0, f32 and one draw of 24 bits give each integer about the same chance.
_SMALL_INTEGER = 2**20
# Other integers take several draws, as the digits of one fraction in base 2^24. The first is at the
# element's own position, and the others are far from any element's.
_DIGITS = 4
_DIGIT_SPACING = 2**61 - 1


def uniform(shape: int | Sequence[int], seed: int, low: float, high: float, dtype: Any) -> Formula:
    if not isinstance(seed, numbers.Integral):
        raise ArgumentError(f"the seed must be an integer, not {seed!r}")
    low, high, kind = _bound(low, "low"), _bound(high, "high"), _dtypes.lookup(dtype)
    if low > high:
        raise ArgumentError(f"low must not be above high, but they are {low} and {high}")
    value, inputs = (_floats if kind.is_float else _integers)(low, high, kind)
    return recipe(shape, dtype, value, {"seed": seed, **inputs})


def _bound(value: Any, name: str) -> float:
    """An integer stays one, since a float would lose its last digits."""
    try:
        if math.isfinite(value):
            return int(value) if isinstance(value, numbers.Integral) else float(value)
    except (OverflowError, TypeError):
        pass
    raise ArgumentError(f"{name} must be a finite number, not {value!r}")


def _floats(low: float, high: float, dtype: Dtype) -> Value:
    low, high = float(low), float(high)
    if low == high:
        return "low", {"low": low}
    info = ml_dtypes.finfo(dtype.numpy)  # type: ignore[no-untyped-call]

    def round_down(number: float) -> float:
        step = 2.0 ** (max(math.frexp(number)[1] - 1, int(info.minexp)) - int(info.nmant))
        return math.floor(number / step) * step

    lowest, highest = float(info.min), float(info.max)
    least = -round_down(-min(max(low, lowest), highest))
    most = round_down(min(max(math.nextafter(high, -math.inf), lowest), highest))
    if not low <= least <= most < high:
        raise ArgumentError(f"{dtype.name} has no value in [{low}, {high})")
    value = _SCALED
    if max(-low, high, high - low) > (highest if dtype.bits == 64 else 2.0**127):
        value = f"f64(1 - {_DRAW}) * low + {_DRAW} * high"  # Here nothing overflows.
    return f"clamp({value}, least, most)", dict(low=low, high=high, least=least, most=most)


def _integers(low: float, high: float, dtype: Dtype) -> Value:
    first, end = math.ceil(low), math.ceil(high)
    if low == high == first:
        end += 1
    if first == end:
        raise ArgumentError(f"there is no integer in [{low}, {high})")
    bits = 1 if dtype.name == "bool" else dtype.bits
    least = -(2 ** (bits - 1)) if dtype.name.startswith("i") else 0
    if first < least or end > least + 2**bits:
        raise ArgumentError(
            f"{dtype.name} holds the integers in [{least}, {least + 2**bits}), "
            f"and not all of those in [{low}, {high})"
        )
    if max(-first, end) <= _SMALL_INTEGER:
        return f"minimum(floor({_SCALED}), high - 1)", dict(low=float(first), high=float(end))
    upper, lower = divmod(end - first, 2**24)
    return f"first + {_fraction_of_count()}", dict(first=first, upper=upper, lower=lower)


def _fraction_of_count() -> str:
    """floor(fraction * (upper * 2^24 + lower)), by long multiplication from the last digit."""
    carry = "0"  # It is unsigned, so a shift's copies of the sign are masked off.
    for place in reversed(range(_DIGITS)):
        digit = f"i64(random(seed, {{position}} + {place * _DIGIT_SPACING}) * {2**24})"
        carry = (
            f"({digit} * upper + (({carry} >> 24) & {2**40 - 1})"
            f" + (({digit} * lower + ({carry} & {2**24 - 1})) >> 24))"
        )
    return carry
