"""Seeded generators of the operations that have kernels or rewrites of their own."""

import re
from dataclasses import dataclass

import numpy as np

from tests.conformance.cases import Case
from tests.conformance.reference import DTYPES

WIDE = ["f32", "f32", "f16", "bf16"]
# The whole values that each type of code takes. All their products are exact in 16-bit floats.
CODES = {
    "i8": (-128, 128),
    "u8": (0, 256),
    "i4": (-8, 8),
    "u4": (0, 16),
    "i2": (-2, 2),
    "u2": (0, 4),
    "f8e4m3": (-4, 5),
    "f8e5m2": (-4, 5),
    "f4e2m1": (-4, 5),
}


@dataclass
class Operation:
    case: Case
    results: list[str]  # The axes that a partitioning may cut.
    reduced: list[str]
    exact: bool = True  # Whether any order of summing gives the same bits.


class Operations:
    """Makes one operation, of the kind that the seed gives in turn.

    A dimension is an axis, or else an index and the size that holds it.
    """

    KINDS = (
        "attention",
        "scaled",
        "convolution",
        "rowwise",
        "routed",
        "filter",
        "scatter",
        "ragged",
        "transposed",
    )

    def __init__(self, seed):
        self.random = np.random.default_rng([seed, 1])
        self.kind = self.KINDS[seed % len(self.KINDS)]
        self.may_be_empty = self.chance(0.1)
        self.extents, self.inputs = {}, {}

    def operation(self):
        return getattr(self, self.kind)()

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, name, *extents):
        self.extents[name] = 0 if self.may_be_empty and self.chance(0.3) else self.pick(*extents)
        return self.extents[name]

    def runs(self, axis, edge):
        return f"{axis} // {edge}", max(-(-self.extents[axis] // edge), 1)

    def shuffled(self, items):
        """Usually as they are."""
        order = self.random.permutation(len(items)) if self.chance(0.3) else range(len(items))
        return [items[i] for i in order]

    def read(self, name, dtype, *dimensions, values=(-2, 3)):
        """Adds an input. `values` are a range of whole numbers, or a function of the shape."""
        pairs = [(d, self.extents[d]) if isinstance(d, str) else d for d in dimensions]
        shape = [size for _, size in pairs]
        array = values(shape) if callable(values) else self.random.integers(*values, shape)
        order = self.shuffled(range(len(pairs)))
        self.inputs[name] = np.asarray(array).transpose(order).astype(DTYPES[dtype], order="C")
        return f"{name}[{', '.join(pairs[d][0] for d in order)}]"

    def scales(self, name, dtype, *dimensions):
        return self.read(
            name, dtype, *dimensions, values=lambda shape: self.random.choice([0.5, 1, 2], shape)
        )

    def made(self, formula, results, reduced, exact=True):
        indices = set(re.findall(r"\b[a-z]\b(?!\[)", formula))
        space = {axis: extent for axis, extent in self.extents.items() if axis in indices}
        return Operation(Case(self.kind, formula, self.inputs, space), results, reduced, exact)

    def product(self, results, term, reduced, tests=()):
        """The sum of `term`, perhaps with an epilogue, into a new tensor or added to an old one."""
        results = self.shuffled(results)
        where = f", where={' and '.join(tests)}" if tests else ""
        value = f"sum({term}, {', '.join(reduced)}{where})"
        if self.chance(0.3):
            value = f"relu({value} + {self.read('bias', 'f32', self.pick(*results))})"
        if self.chance(0.15):
            return self.made(f"{self.read('y', 'f32', *results)} += {value}", results, reduced)
        dtype = self.pick("", ": f32")
        return self.made(f"y[{', '.join(results)}]{dtype} = {value}", results, reduced)

    def rowwise(self):
        self.axis("r", 1, 2, 7, 37)
        length = self.axis("c", 1, 2, 13, 16, 64, 127, 1024, 4099)
        row = ["c", "g"] if self.chance(0.25) else ["c"]
        self.axis("g", 1, 3, 4)
        dtype, results = self.pick(*WIDE, "f64"), self.shuffled(["r", *row])
        x = self.read("x", dtype, *results, values=self.random.standard_normal)
        over = ", ".join(row)
        if self.chance(0.3):
            lengths = self.read("length", "i32", "r", values=(-1, length + 2))
            over += ", where=" + self.pick("c <= r", "c % 3 != 1", f"c < {lengths}")
        # Offsets keep a result from being a small difference of large numbers.
        match self.random.integers(6):
            case 0:
                value = f"softmax(3 * {x}, {over})"
            case 1:
                value = f"{x} - logsumexp({x}, {over}) - 1"
            case 2:
                p = self.scales("p", dtype, *results)
                value = f"{p} * ({x} - mean({p} * {x}, {over}) + 9)"
            case 3:
                value = f"{x} * rsqrt(mean({x} ** 2, {over}) + 0.5) * {self.read('w', dtype, 'c')}"
            case 4:
                centred = f"({x} - mean({x}, {over}))"
                value = f"{centred} * rsqrt(mean({centred} ** 2, {over}) + 0.5) + 2"
            case _:
                results, value = ["r"], f"logsumexp({x}, {over}) + 9"
        return self.made(f"y[{', '.join(results)}] = {value}", results, [], exact=False)

    def attention(self):
        self.axis("b", 1, 1, 2)
        self.axis("i", 1, 1, 2, 5, 17, 67)
        keys = self.axis("j", 1, 7, 16, 37, 64, 131)
        self.axis("d", 1, 7, 16, 16, 32, 37, 64, 64)
        self.axis("e", 1, 5, 16, 16, 32, 37, 64, 64)
        group, dtype = self.pick(1, 1, 2, 3), self.pick(*WIDE)
        self.axis("h", 1, group, 2 * group, group + 1)
        head = self.runs("h", group) if group > 1 else "h"
        lengths = self.random.integers(0, keys + 1, self.extents["b"])
        masks = [self.mask(lengths) for _ in range(self.pick(0, 1, 1, 2))]
        if self.chance(0.3):
            k, v = self.pages(dtype, head, lengths)
            masks.append(self.bound(lengths))
        else:
            k = self.read("k", dtype, "b", head, "j", "d", values=self.random.standard_normal)
            v = self.read("v", dtype, "b", head, "j", "e", values=self.positive)
        q = self.read("q", dtype, "b", "h", "i", "d", values=self.random.standard_normal)
        score = self.pick("{}", "{}", "3 * tanh({})", "{} - abs(i - j) * exp2(-2 - h)")
        score = score.format(f"sum({q} * {k}, d) / 4")
        where = f", where={' and '.join(masks)}" if masks else ""
        results = self.shuffled(["b", "h", "i", "e"])
        formula = f"y[{', '.join(results)}] = sum(softmax({score}, j{where}) * {v}, j)"
        return self.made(formula, results, ["j"], exact=False)

    def positive(self, shape):
        return self.random.exponential(size=shape)

    def bound(self, lengths):
        return "j < " + self.read("length", "i32", "b", values=lambda _: lengths)

    def mask(self, lengths):
        match self.random.integers(6):
            case 0:
                return self.bound(lengths)
            case 1:
                return f"{self.read('first', 'i32', 'i', values=(-1, 40))} <= j"
            case 2:
                return self.read("seen", "bool", "i", "j", values=(0, 3))
            case 3:
                return f"i - {self.pick(1, 5, 40)} < j <= i"
        return self.pick("j <= i", "j <= i + size(j) - size(i)")

    def pages(self, dtype, head, lengths):
        """Keys and values. Slots that no sequence owns hold NaN, and its spare pages are -1."""
        edge = self.pick(1, 5, 16, 32)
        index, count = self.runs("j", edge)
        pages = len(lengths) * count + 1
        table = self.random.permutation(pages)[1:].reshape(len(lengths), count)
        poison = np.full((pages, edge, 1, 1), np.nan)
        for own, length in zip(table, lengths, strict=True):
            poison[own[np.arange(length) // edge], np.arange(length) % edge] = 0
            own[-(-length // edge) :] = -1
        page = self.read("table", "i32", "b", (index, count), values=lambda _: table)

        def paged(name, feature, values):
            dimensions = (page, pages), (f"j % {edge}", edge), head, feature
            read = self.read(name, dtype, *dimensions, values=lambda shape: values(shape) + poison)
            return f"pad({read})"

        return paged("k", "d", self.random.standard_normal), paged("v", "e", self.positive)

    def quantised(self, name, code, *rows, plain=False):
        """A read of codes along k, times scales. Unless `plain`, with a codebook or zero points."""
        block = self.runs("k", self.pick(3, 16, 32, 32, 128))
        value = self.read(name, code, *rows, "k", values=CODES[code])
        if code[0] == "u" and not plain and self.chance(0.4):
            book = value, CODES[code][1]
            value = self.read(f"{name}_book", self.pick(*WIDE), book, values=(-9, 10))
        elif code[0] == "u" and not plain and self.chance(0.7):
            zero = self.read(f"{name}_zero", code, *rows, block, values=CODES[code])
            value = f"({value} - {self.pick(zero, zero, CODES[code][1] // 2)})"
        coarse = *rows[:-1], self.runs(rows[-1], self.pick(16, 128)), block
        grain = self.pick((*rows, block), (*rows, block), coarse, rows)
        dtype = self.pick("f32", "f16", "bf16", "f8e4m3", "f8e8m0")
        return f"{value} * {self.scales(f'{name}_scale', dtype, *grain)}"

    def scaled(self):
        self.axis("m", 1, 1, 2, 5, 17, 67)
        self.axis("n", 1, 7, 16, 37, 130)
        self.axis("k", 1, 13, 32, 64, 96, 131, 256)
        code = self.pick(*CODES)
        if code not in ("u8", "i4", "i2") and self.chance(0.4):
            x = self.quantised("x", code if code[0] == "f" else "i4", "m", plain=True)
        elif code == "i8" and self.chance(0.5):
            x = f"{self.read('x', 'i8', 'm', 'k')} * {self.scales('sx', 'f32', 'm')}"
        else:
            x = self.read("x", self.pick(*WIDE), "m", "k")
        whole = self.pick("", "", " * 0.5")
        return self.product(["m", "n"], f"{x} * {self.quantised('w', code, 'n')}{whole}", ["k"])

    def routed(self):
        """In some seeds it is large enough to be grouped by expert."""
        self.axis("t", 1, 37, 150, 150, 150, 150)
        self.axis("n", 1, 13, 40, 64, 64, 67)
        self.axis("k", 1, 19, 64, 64, 96, 131)
        self.axis("s", 2)
        rows = self.pick(["t"], ["t"], ["t", "s"], [self.runs("t", self.pick(3, 16))])
        drops, dtype = self.chance(0.25), self.pick(*WIDE)
        expert = self.read("expert", "i32", *rows, values=(-drops, self.pick(1, 5, 5))), 5
        if drops or self.chance(0.7):
            w = self.read("w", dtype, expert, "n", "k")
        else:
            w = self.quantised("w", self.pick(*CODES), expert, "n")
        term = f"{self.read('x', dtype, 't', 'k')} * {f'pad({w})' if drops else w}"
        tests = [f"{expert[0]} != 2"] if self.chance(0.2) else []
        if "s" in rows and self.chance(0.5):
            gate = self.read("gate", dtype, "t", "s", values=(-1, 2))
            return self.product(["t", "n"], f"{gate} * {term}", ["s", "k"], tests)
        return self.product(["t", "s", "n"] if "s" in rows else ["t", "n"], term, ["k"], tests)

    def ragged(self):
        """Rows that are in no sequence hold NaN."""
        count, rows = self.axis("b", 1, 2, 5), self.axis("t", 1, 13, 64, 301)
        self.axis("m", 1, 7, 16, 37)
        self.axis("n", 1, 5, 32, 67)
        start = np.sort(self.random.integers(-2, rows + 3, count + 1))
        self.inputs["start"] = start.astype(DTYPES[self.pick("i32", "i64")])
        poison = np.where((start[0] <= np.arange(rows)) & (np.arange(rows) < start[-1]), 0, np.nan)
        dtype, test = self.pick(*WIDE), "start[b + 0] <= t < start[b + 1]"

        def values(shape):
            return self.random.integers(-2, 3, shape) + poison[:, None]

        x = self.read("x", dtype, "t", "m", values=values)
        if self.chance(0.6):
            term = f"{x} * {self.read('w', dtype, 't', 'n', values=values)}"
            return self.product(["b", "m", "n"], term, ["t"], [test])
        name = self.pick("sum", "max", "min", "argmax")
        return self.made(f"y[b, m] = {name}({x}, t, where={test})", ["b", "m"], ["t"])

    def convolve(self, windows, pads, tests=()):
        """Of one window or two, over channels that are dense, grouped or depthwise."""
        places, taps = ["p", "q"][: len(windows)], ["r", "s"][: len(windows)]
        self.axis("b", 1, 1, 2)
        dtype, width = self.pick(*WIDE, "i8"), self.axis("c", 1, 3, 3, 8, 16, 19)
        outputs, channel, inner = self.axis("o", 1, 5, 16, 24, 37), "c", ["c"]
        if self.chance(0.2):
            channel, inner = self.pick("o", self.runs("o", 2)), []
        elif self.chance(0.4):
            index, groups = self.runs("o", self.pick(2, 8, max(outputs // 2, 1)))
            channel = f"{index} * {width} + c", groups * width
        if self.chance(0.5):
            x = self.read("x", dtype, "b", *windows, channel)
            results, reduced = ["b", *places, "o"], [*taps, *inner]
        else:
            x = self.read("x", dtype, "b", channel, *windows)
            results, reduced = ["b", "o", *places], [*inner, *taps]
        term = f"{f'pad({x})' if pads else x} * {self.read('w', dtype, 'o', *reduced)}"
        return self.product(results, term, reduced, tests)

    def dimensions(self):
        """For each of a convolution's: its axis and extent, then its taps' axis and extent."""
        if self.chance(0.4):
            return [("p", self.axis("p", 1, 7, 16, 67), "r", self.axis("r", 1, 2, 3, 4, 7))]
        pairs = ("pr", "qs")
        return [(p, self.axis(p, 1, 4, 7, 13), r, self.axis(r, 1, 2, 3, 3)) for p, r in pairs]

    def convolution(self):
        windows, pads = [], self.chance(0.7)
        for p, places, r, taps in self.dimensions():
            stride, dilation = self.pick(1, 1, 2, 3), self.pick(1, 1, 2)
            padding = self.pick(0, 1, 3) * pads
            span = stride * (places - 1) + dilation * (taps - 1) + 1
            index = f"{stride} * {p} + {dilation} * {r} - {padding}"
            windows.append((index, max(span - 2 * padding, 1)))
        return self.convolve(windows, pads)

    def transposed(self):
        windows, tests = [], []
        for p, places, r, _ in self.dimensions():
            stride = self.pick(2, 2, 3, 4)
            source = f"({p} + {self.pick(0, 1, 2)} - {self.pick(1, 1, 2)} * {r})"
            windows.append((f"{source} // {stride}", places // stride + 1))
            tests.append(f"{source} % {stride} == 0")
        return self.convolve(windows, pads=True, tests=tests)

    def filter(self):
        """A separable one, whose edges are padded, clamped, or left out by tests."""
        self.axis("c", 1, 3)
        dtype, edges = self.pick(*WIDE, "u8"), self.pick("pad({})", "pad({}, 2)", "{}")
        windows, weights, tests = [], [], []
        for p, r in ("pr", "qs"):
            places = self.axis(p, 1, 13, 31, 32, 37)
            self.axis(r, 1, 4, 5, 7, 7, 8)
            size = max(places + self.pick(-3, 0, 9), 1)
            first = self.pick(f"{p} - 2", f"{p} * 3 // 2", f"{p} // 2 - 1", None)
            first = first or self.read(f"first_{p}", "i32", p, values=(-3, size))
            index = f"{first} + {r}"
            if self.chance(0.25):
                tests.append(f"0 <= {index} < {size}")
            windows.append((f"clamp({index}, 0, {size - 1})" if edges == "{}" else index, size))
            stored = self.read(f"w_{p}", "f32", *self.pick([r], [p, r]))
            weights.append(self.pick(stored, stored, f"(abs({r} - 2) - {p} % 2)"))
        x = self.read("x", dtype, *windows, "c", values=(0, 4))
        term = " * ".join(self.shuffled([*weights, edges.format(x)]))
        return self.product(["p", "q", "c"], term, ["r", "s"], tests)

    def scatter(self):
        """Writes that are not added never collide, as any of them might win."""
        rows, adds = self.axis("t", 1, 7, 37, 67), self.chance(0.6)
        self.axis("d", 1, 3, 16, 37)
        dtype = self.pick(*WIDE, "f64", "i64", "i32", "i16", "i8", "i4")
        slots, masks = self.pick(1, 5, 70) if adds else rows + 3, self.chance(0.5)
        chosen = self.random.choice(slots, rows, replace=adds)
        chosen[self.random.random(rows) < 0.3 * masks] = -1
        slot = self.read("slot", self.pick("i32", "i64", "i8"), "t", values=lambda _: chosen)
        place = self.pick([(slot, slots)], [(f"{slot} // 4", slots // 4 + 1), (f"{slot} % 4", 4)])
        target, value = self.read("y", dtype, *place, "d"), self.read("x", dtype, "t", "d")
        reduced = []
        if dtype in ("f32", "i32") and self.chance(0.6):
            self.axis("k", 1, 19, 32)
            a, w = self.read("a", dtype, "t", "k"), self.read("w", dtype, "d", "k")
            value, reduced = f"{value} + sum({a} * {w}, k)", ["k"]
        value = f"where({slot} >= 0, {value})" if masks else value
        return self.made(f"{target} {'+=' if adds else '='} {value}", ["t", "d"], reduced)
