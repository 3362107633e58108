"""Seeded generators of scans, sorts and pairwise reductions."""

from tests.support.random_formulas import FLOATS, INTEGERS, Formulas
from tests.support.random_operations import WIDE, Operations


class OrderedFormulas(Formulas):
    """Formulas in which a scan or a sort may stand anywhere."""

    def number(self, axes, depth):
        if depth <= 0 or not axes or self.random.random() < 0.5:
            return super().number(axes, depth)
        free = [axis for axis in "ijkl" if axis not in axes]
        drops = free and self.random.random() < 0.5
        axis = self.pick(free if drops else axes)
        inner = [*axes, axis] if drops else axes
        term = self.number(inner, depth - 2)
        where = f", where={self.condition(inner, 1)}" if self.random.random() < 0.4 else ""
        if drops and self.random.random() < 0.3:
            test = f"{axis} {self.pick(['<', '<=', '>', '>='])} {self.pick(axes)}"
            return f"(1.0 * sum({term}, {axis}, where={test}))"
        names = ["sort", "argsort"] + ["cumsum", "cummax", "cummin", "recurrence"] * (not drops)
        name = self.pick(names)
        if name == "recurrence":
            term = f"{self.read(inner, ['i2'])} % 2, {term}"
        if name.endswith("sort"):
            where += f", descending={self.pick([False, True])}"
            where += f", at={self.integer(axes, 0)} + 1" if drops else ""
        call = f"{name}({term}, {axis}{where})"
        return (
            f"(1.0 * {call})" if name in ("cumsum", "recurrence") else f"clamp({call}, -9.0, 9.0)"
        )


class OrderedOperations(Operations):
    KINDS = ("scan", "order", "pairwise")

    def where(self, row, axis):
        if self.chance(0.6):
            return ""
        lengths = self.read("length", "i32", row, values=(-1, self.extents[axis] + 2))
        return ", where=" + self.pick(
            f"{axis} <= 3 * {row}", f"{axis} % 3 != 1", f"{axis} < {lengths}"
        )

    def scan(self):
        self.axis("i", 1, 2, 9, 70)
        self.axis("h", 1, 1, 3)
        self.axis("t", 1, 2, 13, 64, 301, 2100)
        results = self.shuffled(["h", "i", "t"])
        name = self.pick("cumsum", "cumsum", "cummax", "cummin", "logcumsumexp", "recurrence")
        term = self.read("x", self.pick(*WIDE, "f64", "i8", "i4", "i64"), *results)
        if name == "recurrence":
            term = f"{self.read('a', 'f32', 'i', 't', values=(-1, 2))}, {term}"
        value = f"{name}({term}, t{self.where('i', 't')})"
        value = self.pick("{}", "{} + i", "where(t % 2 == 0, {}, 1)").format(value)
        formula = f"y[{', '.join(results)}] = {value}"
        return self.made(formula, ["h", "i"], ["t"], exact=name != "logcumsumexp")

    def order(self):
        self.axis("i", 1, 2, 5)
        length = self.axis("j", 1, 2, 9, 64, 301, 1030, 4099)
        self.axis("r", 1, 2, 10, 70)
        dtype = self.pick(*FLOATS, *INTEGERS)
        term = self.read("x", dtype, "i", "j", values=self.pick((0, 2), (-99, 99)))
        start = f"{self.pick('sort', 'argsort')}({term}, j, descending={self.chance(0.5)}"
        start += self.where("i", "j")
        match self.random.integers(3):
            case 0:
                return self.made(f"y[{', '.join(self.shuffled('ij'))}] = {start})", ["i"], [])
            case 1:
                rank = self.read("rank", "i32", "i", values=(-1, length + 1))
                return self.made(f"y[i] = {start}, at={rank})", ["i"], [])
        return self.made(f"y[i, r] = {start}, at=r)", ["i"], ["j"])

    def pairwise(self):
        self.axis("b", 1, 1, 2)
        self.axis("i", 1, 13, 67, 67, 140)
        self.axis("j", 1, 9, 131, 131, 300)
        self.axis("d", 1, 3, 5, 8, 8, 16, 37)
        self.axis("e", 1, 5, 8, 40)
        self.axis("r", 1, 3, 40)
        dtype = self.pick(*WIDE, "f64")
        q, k = self.read("q", dtype, "b", "i", "d"), self.read("k", dtype, "b", "j", "d")
        dot = self.pick(f"{q} * {k}", f"{q} * {k}", f"({q} - {k}) ** 2", f"abs({k} - {q})")
        score = f"clamp(sum({dot}, d), -30, 30)"
        if self.chance(0.3):
            other = [self.read(name, dtype, "b", axis, "d") for name, axis in ("ui", "wj")]
            score = f"({score} + clamp(sum({' * '.join(other)}, d), -3, 3))"
        where, results = self.where("i", "j"), ["b", "i"]
        match name := self.pick("sum", "max", "argmin", "logsumexp", "argsort", "sort", "", ""):
            case "":
                value = f"sum({score} * {self.read('v', dtype, 'b', 'j', 'e')}, j{where})"
                results.append("e")
            case "sort" | "argsort":
                value = f"{name}({score}, j, at=r{where})"
            case _:
                value = f"{name}({score}, j{where})"
        left = self.shuffled(results + ["r"] * name.endswith("sort"))
        stated = ": f32" if dtype != "f64" and not name.startswith("arg") else ""
        formula = f"y[{', '.join(left)}]{stated} = {value}"
        return self.made(formula, results, ["j"], exact=name != "logsumexp")
