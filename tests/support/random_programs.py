"""Random programs of many short statements, as a front end would print them.

Values are whole numbers that f32 multiplies and sums exactly, but that narrower types round, wrap
or saturate. So a result must equal the reference's bit for bit, however it was fused. Only the last
few statements may be inexact.
"""

import re

import numpy as np

from tests.conformance import reference

LARGEST = 600  # A sum of 40 products of these is below 2**24.
TYPES = ["f32"] * 6 + ["bf16", "bf16", "f16", "f64", "f8e4m3", "i32", "i8", "i4", "u8"]


class Program:
    """`values` has each tensor as the statements so far leave it. Views share their memory."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.sizes = [int(size) for size in random.choice([1, 2, 5, 16, 19, 36], 2)]
        self.lines, self.values, self.made, self.inexact = [], {}, [], []
        self.space, self.last_made = {}, None
        # Each input's (buffer, offset, strides). The first two overlap, and so may the third.
        self.views = {}
        self.buffers = [self.numbers(2 * max(self.sizes) ** 2 + 9, "f32")]
        self.buffers += [self.numbers(max(self.sizes) ** 2, self.pick(TYPES)) for _ in range(3)]
        for name, buffer in zip("abcdef", [0, 0, self.pick([0, 1]), 1, 2, 3], strict=True):
            self.add_input(name, buffer)
        self.initial = [buffer.copy() for buffer in self.buffers]

        kinds = [self.map] * 4 + [self.view, self.reduce, self.product, self.write] * 2
        kinds += [self.repeat, self.concatenate, self.scatter]
        for _ in range(random.integers(4, 20)):
            self.pick(kinds)()
        self.outputs = sorted({*self.made[-1:], *(t for t in self.made if random.random() < 0.15)})
        if random.random() < 0.5 or not self.outputs:
            self.pick([self.norm, self.softmax, self.attention])()
            self.outputs.append(self.inexact[-1])

    @property
    def formula(self):
        return "\n".join(self.lines)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def numbers(self, count, dtype):
        return self.random.integers(0 if dtype == "u8" else -7, 8, count).astype(
            reference.DTYPES[dtype]
        )

    def add_input(self, name, buffer):
        rows, columns = self.pick(self.sizes), self.pick(self.sizes)
        strides = self.pick([(columns, 1), (columns, 1), (1, rows)])
        memory = self.buffers[buffer]
        offset = self.pick([0, 0, min(9, memory.size - rows * columns)])
        self.views[name] = (buffer, offset, strides)
        self.values[name] = np.lib.stride_tricks.as_strided(
            memory[offset:].view(f"u{memory.itemsize}"),
            (rows, columns),
            [stride * memory.itemsize for stride in strides],
        ).view(memory.dtype)

    def tensor(self):
        """Mostly a recent one, so that chains form."""
        if self.made and self.random.random() < 0.65:
            return self.pick(self.made[-2:])
        return self.pick(list(self.values))

    def read(self, axes, name=None):
        """Of a tensor at those of `axes` (a dict of extents) that fit it. It may broadcast."""
        name, free, indices = name or self.tensor(), list(axes), []
        if self.random.random() < 0.15:
            free.reverse()
        for size in self.values[name].shape:
            axis = next((axis for axis in free if axes[axis] == size), None)
            if axis:
                free.remove(axis)
            indices.append(axis or f"{self.pick(list(axes))} % {size}")
        return f"{name}[{', '.join(indices)}]"

    def axes_of(self, name):
        return dict(zip("ij", self.values[name].shape, strict=False))

    def run(self, line, name, space=None):
        """Adds the statement, unless its values would grow too large."""
        value = reference.run(line, self.values, space)
        if name not in self.inexact and np.abs(value.astype(np.float64)).max() > LARGEST:
            return False
        self.lines.append(line)
        if name in self.values:
            self.values[name][...] = value
        else:
            self.values[name] = value.copy()
        return True

    def make(self, axes, expression):
        name, dtype = f"t{len(self.lines)}", self.pick(TYPES)
        left = f"{name}[{', '.join(f'{axis}:{size}' for axis, size in axes.items())}]"
        self.last_made = axes, expression
        value = f"{dtype}({expression})"
        if self.run(f"{left} = {value}", name) or self.run(
            f"{left} = {dtype}(({expression}) % 97)", name
        ):
            self.made.append(name)

    def map(self):
        name = self.tensor()
        axes = self.axes_of(name)
        x, y = self.read(axes, name), self.read(axes)
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"{x} * 37 + 1", f"maximum({x}, {y})"]
        forms += [f"relu({x})", x, f"where({x} > {y}, {x}, 3)", f"where(i % 3 == 0, {x}, {y})"]
        self.make(axes, self.pick(forms))

    def view(self):
        name = self.tensor()
        shape = self.values[name].shape
        if len(shape) == 1:
            self.make({"i": self.pick(self.sizes), "j": shape[0]}, f"{name}[j]")
            return
        rows, columns = shape
        flat = f"(i * {rows} + j)"
        forms = [
            ({"i": columns, "j": rows}, f"{name}[j, i]"),
            ({"i": columns, "j": rows}, f"{name}[{flat} // {columns}, {flat} % {columns}]"),
            ({"i": rows, "j": (columns + 1) // 2}, f"{name}[i, 2 * j]"),
            ({"i": rows, "j": columns}, f"{name}[{rows - 1} - i, j]"),
            ({"i": rows, "j": columns}, f"pad({name}[i, j - 1], 2)"),
            ({"i": columns}, f"{name}[{rows - 1}, i]"),
            ({"i": rows, "j": columns}, f"{name}[i64({self.read({'i': rows})}) % {rows}, j]"),
        ]
        self.make(*self.pick(forms))

    def concatenate(self):
        axes = self.axes_of(first := self.tensor())
        cut = int(self.random.integers(axes["i"]))
        if self.random.random() < 0.5:
            self.make(axes, f"where(i < {cut}, {self.read(axes, first)}, {self.read(axes)})")
            return
        self.make(axes, "0")
        rest = ", j" * (len(axes) - 1)
        for start, count in (0, cut), (cut, axes["i"] - cut):
            if count:
                self.assign(self.made[-1], f"{start} + i{rest}", "=", {**axes, "i": count})

    def reduce(self):
        name = self.tensor()
        axes = self.axes_of(name)
        if len(axes) == 2:
            kept, reduced = self.pick(["ij", "ij", "ji"])
            term = f"{name}[i, j]".replace(reduced + ",", "k,").replace(reduced + "]", "k]")
            term = term.replace(kept + ",", "i,").replace(kept + "]", "i]")
            function = self.pick(["sum", "sum", "max", "min", "argmax"])
            self.make({"i": axes[kept]}, f"{function}({term}, k)")

    def product(self):
        left = self.tensor()
        if self.values[left].ndim == 2:
            rows, depth = self.values[left].shape
            columns = self.pick(self.sizes)
            for _ in range(self.pick([1, 1, 2])):
                right = self.read({"k": depth, "j": columns})
                self.make({"i": rows, "j": columns}, f"sum({left}[i, k] * {right}, k={depth})")

    def repeat(self):
        """The same expression again, perhaps after a write to what it reads."""
        if self.made:
            self.make(*self.last_made)

    def assign(self, name, indices, operator, axes, condition=None):
        """Its axes get names of their own, by which the request's space states their extents."""
        dtype = reference.DTYPE_NAMES[self.values[name].dtype]
        value = self.read(axes) + self.pick(["", f" + {self.read(axes)}", " * 2"])
        value = f"{dtype}({value})"
        if condition:
            value = f"where({condition}, {value})"
        for axis in axes:
            indices = indices.replace(axis, f"{axis}{len(self.lines)}")
            value = re.sub(rf"\b{axis}\b", f"{axis}{len(self.lines)}", value)
        extents = {f"{axis}{len(self.lines)}": size for axis, size in axes.items()}
        if self.run(f"{name}[{indices}] {operator} {value}", name, extents):
            self.space |= extents

    def write(self):
        name = self.tensor() if self.random.random() < 0.5 else self.pick(list(self.views))
        axes = self.axes_of(name)
        condition = self.pick([None, None, "i % 2 == 0"])
        operator = "=" if condition else self.pick(["=", "+="])
        self.assign(name, ", ".join(axes), operator, axes, condition)

    def scatter(self):
        name = self.pick(list(self.values))
        axes = self.axes_of(name)
        rest, rows = ", j" * (len(axes) - 1), axes["i"]
        if self.random.random() < 0.5:
            self.assign(name, f"(i * 3) % {rows}{rest}", "+=", {**axes, "i": self.pick(self.sizes)})
        else:
            self.assign(name, f"(i + 1) % {rows}{rest}", "=", {**axes, "i": (rows + 1) // 2})

    def spell(self, *lines):
        """Adds inexact statements on X, a matrix of small values."""
        matrices = [name for name, value in self.values.items() if value.ndim == 2]
        for line in (f"X[i, j] = f32({matrices[-1]}[i, j]) % 5 - 2", *lines):
            self.inexact.append(line.partition("[")[0])
            self.run(line, self.inexact[-1])

    def norm(self):
        self.spell(
            "centre[i] = mean(X[i, j], j)",
            "centred[i, j] = X[i, j] - centre[i]",
            "variance[i] = mean(centred[i, j] ** 2, j)",
            "scale[i] = rsqrt(variance[i] + 1)",
            "y[i, j] = centred[i, j] * scale[i] + 1",
        )

    def softmax(self):
        self.spell("s[i, j] = X[i, j]", *SOFTMAX)

    def attention(self):
        self.spell(
            "dots[i, j] = sum(X[i, k] * X[j, k], k) * 0.125",
            "s[i, j] = " + self.pick(["dots[i, j]", "where(j <= i, dots[i, j], -inf)"]),
            *SOFTMAX,
            "y[i, k] = sum(share[i, j] * (X[j, k] + 3), j)",
        )


SOFTMAX = [
    "most[i] = max(s[i, j], j)",
    "weight[i, j] = exp(s[i, j] - most[i])",
    "total[i] = sum(weight[i, j], j)",
    "share[i, j] = weight[i, j] / total[i]",
]
