"""What operators are written in. A lowering assigns text in the formula language to its results:

    def mv(y: Result, a: Operand, x: Operand) -> None:
        m, k = axes(a.shape)
        y[m] = total(f"{a[m, k]} * {x[k]}", k)

Reading an operand spells out its view of its storage. No text comes from the user.
"""

from .draft import Draft, drafting
from .indices import Axis, Index, Indexable, axes, position, size
from .operands import Operand
from .results import Result, stored
from .words import Number, cast, lowest, number, over, random, reduced, seed, total, wrapped

__all__ = [
    "Axis",
    "Draft",
    "Index",
    "Indexable",
    "Number",
    "Operand",
    "Result",
    "axes",
    "cast",
    "drafting",
    "lowest",
    "number",
    "over",
    "position",
    "random",
    "reduced",
    "seed",
    "size",
    "stored",
    "total",
    "wrapped",
]
