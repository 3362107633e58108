"""The formula language, evaluated the slow and obvious way.

docs/formulas.md says in words what this package says in NumPy. Every axis of a statement gets one
array dimension and every expression becomes an array that broadcasts over them, so memory grows
with the product of all extents: use it on small cases only. Floats are computed in float64, which
makes this the more accurate side of any comparison.
"""

from .errors import InvalidFormula, OutOfRange
from .program import run
from .values import DTYPE_NAMES, DTYPES, FLOATS, INTEGERS, convert, widen

__all__ = [
    "DTYPES",
    "DTYPE_NAMES",
    "FLOATS",
    "INTEGERS",
    "InvalidFormula",
    "OutOfRange",
    "convert",
    "run",
    "widen",
]
