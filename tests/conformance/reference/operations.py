"""What each constant, function and operator means."""

from __future__ import annotations

import ast
import math
import statistics
from collections.abc import Callable

import numpy as np

CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}


def _erfinv(y: float) -> float:
    if not abs(y) < 1:
        return y * math.inf if abs(y) == 1 else math.nan
    # The quantile loses a small y's digits, and one of Newton's steps brings them back.
    x = -statistics.NormalDist().inv_cdf((1 - abs(y)) / 2) / math.sqrt(2)
    if abs(y) < 0.5:
        x -= (math.erf(x) - abs(y)) * math.exp(x * x) * math.sqrt(math.pi) / 2
    return math.copysign(x, y)


def _lgamma(x: float) -> float:
    if x == -math.inf or (x <= 0 and x == int(x)) or x > 1e305:
        return math.inf
    return math.lgamma(x)


def _each(function: Callable[[float], float]) -> Callable[[np.ndarray], np.ndarray]:
    return np.vectorize(function, otypes=[np.float64])


_erf = _each(math.erf)
FLOAT_FUNCTIONS = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "sin": np.sin,
    "cos": np.cos,
    "sinc": np.sinc,
    "tanh": np.tanh,
    "erf": _erf,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "trunc": np.trunc,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "log10": np.log10,
    "erfc": _each(math.erfc),
    "erfinv": _each(_erfinv),
    "lgamma": _each(_lgamma),
    "softplus": lambda x: np.logaddexp(x, 0),
}
FUNCTIONS_OF_TWO_FLOATS = {"atan2": np.arctan2, "hypot": np.hypot, "copysign": np.copysign}
TESTS = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
ROUNDINGS = ("floor", "ceil", "round", "trunc")  # Of an integer, each is that integer.
NUMBER_FUNCTIONS = {
    "abs": (1, np.abs),
    "sign": (1, np.sign),
    "relu": (1, lambda x: np.maximum(x, 0)),
    "minimum": (2, np.minimum),
    "maximum": (2, np.maximum),
    "clamp": (3, lambda x, low, high: np.minimum(np.maximum(x, low), high)),
}
REDUCTIONS = {"sum", "prod", "max", "min", "mean", "logsumexp", "argmax", "argmin", "any", "all"}
SCANS = {"cumsum", "cumprod", "cummax", "cummin", "logcumsumexp", "recurrence"}
SORTS = {"sort", "argsort"}
ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
}
BITWISE = {
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
}
COMPARISONS = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


def power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """C's. NumPy takes a square root for a half, which differs at -0 and -inf."""
    return np.where(
        exponent == 0.5, np.where(base == -np.inf, np.inf, np.sqrt(base) + 0), base**exponent
    )


def split_mix(seed: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Output number `index` of SplitMix64, its top 24 bits as a fraction."""
    u64 = np.uint64
    z = seed.astype(u64) + (index.astype(u64) + u64(1)) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return ((z ^ (z >> u64(31))) >> u64(40)) / 2.0**24
