"""What each constant, function and operator means."""

from __future__ import annotations

import ast
import math

import numpy as np

CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}

_erf = np.vectorize(math.erf, otypes=[np.float64])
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
}
ROUNDINGS = ("floor", "ceil", "round")  # Of an integer, each is that integer.
NUMBER_FUNCTIONS = {
    "abs": (1, np.abs),
    "relu": (1, lambda x: np.maximum(x, 0)),
    "minimum": (2, np.minimum),
    "maximum": (2, np.maximum),
    "clamp": (3, lambda x, low, high: np.minimum(np.maximum(x, low), high)),
}
REDUCTIONS = {"sum", "prod", "max", "min", "mean", "logsumexp", "argmax", "argmin", "any", "all"}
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


def split_mix(seed: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Output number `index` of SplitMix64, its top 24 bits as a fraction."""
    u64 = np.uint64
    z = seed.astype(u64) + (index.astype(u64) + u64(1)) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return ((z ^ (z >> u64(31))) >> u64(40)) / 2.0**24
