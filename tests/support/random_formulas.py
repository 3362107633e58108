"""Seeded generators of valid formulas, their inputs, and partitionings."""

import re

import numpy as np

import tilepool as tp
from tests.conformance.cases import Case
from tests.conformance.reference import DTYPES

EXTENTS = [0, 1, 1, 2, 3, 5, 7, 13, 16, 17, 31, 37, 64]
FLOATS = ["f32", "f32", "f32", "f64", "f16", "bf16", "f8e4m3", "f8e5m2", "f4e2m1"]
INTEGERS = ["i64", "i32", "i16", "i8", "i4", "i2", "u32", "u16", "u8", "u4", "u2", "bool"]


class Formulas:
    """Makes one case. Values are small multiples of 1/2 and the operations are exact on those, so
    any order of summing gives the same bits, and conditions and indices never sit on a knife edge.
    """

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.extents = {axis: self.pick(EXTENTS[seed % 8 != 0 :]) for axis in "ijkl"}
        self.extents["l"] = min(self.extents["l"], 7)
        self.inputs = {}

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def some(self, axes, least=1):
        count = self.random.integers(min(least, len(axes)), len(axes) + 1)
        return [str(axis) for axis in self.random.permutation(list(axes))[:count]]

    def tensor(self, shape, dtype):
        values = self.random.integers(0 if dtype[0] == "u" else -2, 2, shape)
        name = f"t{len(self.inputs)}"
        self.inputs[name] = np.asarray(values / 2 if dtype in FLOATS else values).astype(
            DTYPES[dtype]
        )
        return name

    def index(self, axis, axes):
        """An index, a dimension that holds it, and whether it needs a pad."""
        size = self.extents[axis]
        match self.random.integers(16):
            case 0:
                return f"{axis} // {(block := self.pick([2, 3, 16, 32]))}", size // block + 1, False
            case 1:
                return f"{axis} % {(period := self.pick([2, 5, 16]))}", period, False
            case 2:
                return f"size({axis}) - 1 - {axis}", size, False
            case 3:
                other = self.pick(axes)
                return f"2 * {axis} + {other}", 2 * size + self.extents[other], False
            case 4:
                return f"{axis} + {self.pick(axes)} - 2", size, True
            case 5:
                return f"{self.tensor([size], 'i8')}[{axis}] + {axis}", size, True
            case 6:
                return f"{self.tensor([size], 'u2')}[{axis}]", 2, False
            case 7:
                return axis, 1, False
        return axis, size, False

    def read(self, axes, dtypes, least=1):
        indices = [self.index(axis, axes) for axis in self.some(axes, least)]
        name = self.tensor([size for _, size, _ in indices], self.pick(dtypes))
        read = f"{name}[{', '.join(text for text, _, _ in indices) or '()'}]"
        return f"pad({read}{self.pick(['', ', 1'])})" if any(pads for *_, pads in indices) else read

    def condition(self, axes, depth):
        if axes and self.random.random() < 0.5:
            bound = self.pick([self.pick(axes), "3", f"{self.integer(axes, 0)} + 5"])
            side = self.pick(["", "4 - ", "2 + "]) + self.pick(axes)
            return f"({side} {self.pick(['<', '<=', '>', '>='])} {bound})"
        if depth > 0 and self.random.random() < 0.4:
            first, second = self.condition(axes, depth - 1), self.condition(axes, depth - 1)
            return f"({first} {self.pick(['and', 'or', '^', 'and not'])} {second})"
        a, b = self.number(axes, depth - 1), self.number(axes, 0)
        return f"({a} {self.pick(['<', '==', '!=', '>='])} {b})"

    def integer(self, axes, depth):
        if depth <= 0:
            if axes and self.random.random() < 0.25:
                return self.pick(axes)
            return (
                self.read(axes, INTEGERS)
                if self.random.random() < 0.8
                else self.pick(["3", "(-2)", "count"])
            )
        a, b = self.integer(axes, depth - 1), self.integer(axes, depth - 2)
        if self.random.random() < 0.2:
            return self.pick(
                [
                    f"{self.pick(INTEGERS[3:6])}({a})",
                    f"(~{a})",
                    f"i8({self.number(axes, depth - 1)})",
                ]
            )
        operator = self.pick(["+", "-", "*", "//", "%", "&", "|", "^", ">>"])
        return f"({a} {operator} {b})"

    def number(self, axes, depth):
        if depth <= 0:
            return (
                self.read(axes, FLOATS)
                if self.random.random() < 0.85
                else self.pick(["0.5", "scale"])
            )
        free = [axis for axis in "ijkl" if axis not in axes]
        match self.random.integers(8):
            case 0:
                return f"f32(i4({self.integer(axes, depth)}))"
            case 1:
                sides = self.number(axes, depth - 1), self.number(axes, 0)
                return f"where({self.condition(axes, depth - 1)}, {sides[0]}, {sides[1]})"
            case 2:
                function = self.pick(["abs", "relu", "floor", "round", "-"])
                return f"{function}({self.number(axes, depth - 1)})"
            case 3 | 4 | 5 if free:
                return self.reduction(axes, self.some(free)[:2], depth)
        a, b = self.number(axes, depth - 1), self.number(axes, depth - 2)
        return self.pick([f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"minimum({a}, {b})"])

    def reduction(self, axes, over, depth):
        name = self.pick(["sum", "sum", "sum", "max", "min", "argmax", "argmin", "any"])
        over = over[:1] if name.startswith("arg") else over
        inner = [*axes, *over]
        # Two operands that share the reduced axes, as in a contraction.
        dtypes = self.pick([FLOATS, FLOATS, ["bf16"], ["i8", "u8"]] if name == "sum" else [FLOATS])
        cut = self.random.integers(len(axes) + 1)
        sides = [self.read([*own, *over], dtypes, least=4) for own in (axes[:cut], axes[cut:])]
        term = f" {'*' if name == 'sum' else '+'} ".join(sides)
        if self.random.random() < 0.3:
            term = f"{sides[0]} {self.pick('+*')} {self.number(inner, depth - 2)}"
        where = f", where={self.condition(inner, 1)}" if self.random.random() < 0.35 else ""
        call = f"{name}({term}, {', '.join(over)}{where})"
        # An infinity times a sum may be rearranged into NaN, so none is let out.
        return f"clamp({call}, -9.0, 9.0)" if name in ("max", "min") else f"(1.0 * {call})"

    def case(self):
        axes = self.some("ijk", least=self.pick([0, 2, 2]))
        is_integer = self.random.random() < 0.2
        value = self.integer(axes, 3) if is_integer else self.number(axes, 3)
        if self.random.random() < 0.25:
            target = self.tensor(
                [self.extents[axis] + 1 for axis in axes], "i16" if is_integer else "f32"
            )
            adds = self.random.random() < 0.6
            forms = ["{} + 1", "{} + 0", "{} // 2"] if adds else ["{} + 1", "{} + 0"]
            left = f"{target}[{', '.join(self.pick(forms).format(axis) for axis in axes) or '()'}]"
            if self.random.random() < 0.4:
                value += f" + {target}[{', '.join(f'{axis} + 0' for axis in axes) or '()'}]"
            if self.random.random() < 0.4:
                value = f"where({self.condition(axes, 1)}, {value})"
            formula = f"{left} {'+=' if adds else '='} {value}"
        else:
            dtype = self.pick(["", "", f": {self.pick(FLOATS + INTEGERS)}"])
            formula = f"y[{', '.join(axes) or '()'}]{dtype} = {value}"
        names = set(re.findall(r"\b[ijkl]\b", formula))
        space = {axis: extent for axis, extent in self.extents.items() if axis in names}
        return Case("random", formula, {**self.inputs, "scale": 1.5, "count": 2}, space)


def place(pool, random, array):
    """The array as it is, or resident: plain, tiled, or as a strided view of a larger tensor."""
    if not isinstance(array, np.ndarray) or array.size == 0 or array.ndim == 0:
        return array
    match random.integers(6):
        case 0:
            inner = random.choice([1, 2, 3, 16], array.ndim)
            return pool.put(
                array, tiles=[tuple(inner * random.integers(1, 4, array.ndim)), tuple(inner)]
            )
        case 1:
            stored = np.ascontiguousarray(array.T[::-1])
            strides = [stride // stored.itemsize for stride in reversed(stored.strides)]
            offset = strides[-1] * (array.shape[-1] - 1)
            return pool.put(stored).view(
                array.shape, strides=[*strides[:-1], -strides[-1]], offset=offset
            )
        case 2:
            return pool.put(np.concatenate([array.ravel()[:1], array.ravel()])).view(
                array.shape, offset=1
            )
    return array


def random_partitioning(random, results, reduced):
    """Any valid one, for a kernel with those axes."""
    names = ["cubes", "walk", "walk", "planes", "walk", "units"]
    edges = dict.fromkeys([*results, *reduced], 1)
    levels, grid = [], None
    for name in reversed([name for name in names if random.random() < 0.55]):
        cut = [axis for axis in (results if name == "cubes" else edges) if random.random() < 0.6]
        for axis in cut:
            edges[axis] *= int(random.choice([1, 2, 2, 3, 4, 16]))
        levels.insert(0, getattr(tp, name)(**{axis: edges[axis] for axis in cut}))
        if name != "cubes":
            continue
        if random.random() < 0.4:
            levels[0] = levels[0].swizzled(int(random.integers(1, 4)))
        if results and random.random() < 0.4:
            levels[0] = levels[0].reversed(str(random.choice(results)))
        if random.random() < 0.3:
            levels[0] = levels[0].shared_by(int(random.choice([1, 2, 3, 7, 1000])))
            continue
        if counts := {
            axis: int(random.integers(1, 6)) for axis in reduced if random.random() < 0.5
        }:
            levels[0] = levels[0].across(**counts)
        if random.random() < 0.4:
            grid = int(random.choice([1, 2, 5, 1000]))
    return tp.Partitioning(*levels, grid=grid)
