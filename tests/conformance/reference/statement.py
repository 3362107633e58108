"""The evaluation of one statement."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import orders
from .errors import InvalidFormula, OutOfRange
from .operations import (
    ARITHMETIC,
    BITWISE,
    COMPARISONS,
    CONSTANTS,
    FLOAT_FUNCTIONS,
    FUNCTIONS_OF_TWO_FLOATS,
    NUMBER_FUNCTIONS,
    REDUCTIONS,
    ROUNDINGS,
    SCANS,
    SORTS,
    TESTS,
    power,
    split_mix,
)
from .syntax import factors_of, indices_of, is_call, operands_of, option, take_extents, walk
from .values import DTYPE_NAMES, DTYPES, FLOATS, WIDE_INTEGERS, Value, convert, widen

MOST_AXES = 32  # In one statement: NumPy broadcasts over no more.


class Statement:
    """One statement's space, and its expressions evaluated over that space."""

    def __init__(
        self,
        target: ast.Subscript | None,
        expression: ast.expr,
        inputs: dict[str, Any],
        stated: Mapping[str, int],
        dtype: str | None = None,
    ):
        self.inputs, self.target = inputs, target
        self.inline: dict[str, int] = {}
        nodes: list[ast.AST] = [ast.Expr(expression)]
        for axis, extent in [
            pair for node in (target, *nodes) if node for pair in take_extents(node)
        ]:
            size = Statement(None, extent, inputs, {}).as_extent(axis, extent)
            if self.inline.setdefault(axis, size) != size:
                raise InvalidFormula(f"axis {axis} is given two extents")
        if target:
            nodes[:0] = [target] if target.value.id in inputs else indices_of(target)
        everything = [part for node in nodes for part in walk(node)]
        self.axes = list(dict.fromkeys(part.id for part in everything if self.is_axis(part)))
        if len(self.axes) > MOST_AXES:
            raise InvalidFormula(f"a statement has more than {MOST_AXES} axes")
        reads = [part for part in everything if isinstance(part, ast.Subscript)]
        self.extents = {axis: self.extent(axis, reads, stated) for axis in self.axes}
        stored = {dtype, *map(self.type_read, everything)}
        self.in_f64 = "f64" in stored or any(is_call(part, "f64") for part in everything)
        self.converts_wide = False
        self.widen_for_integers([expression, *(indices_of(target) if target else [])])

    def is_scalar(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and np.ndim(self.inputs.get(node.id, [])) == 0

    def is_axis(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and not self.is_scalar(node) and node.id not in CONSTANTS

    def type_read(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Subscript):
            return DTYPE_NAMES.get(self.tensor(node).dtype.newbyteorder("="))
        if self.is_rank_0(node):
            return DTYPE_NAMES.get(self.inputs[node.id].dtype.newbyteorder("="))
        return None

    def widen_for_integers(self, roots: list[ast.expr]) -> None:
        """A statement that reads no floats, and makes some from wide integers, computes in f64."""
        read = {self.type_read(part) for root in roots for part in walk(root)}
        if self.in_f64 or read & set(FLOATS) or not read & set(WIDE_INTEGERS):
            return
        if is_call(roots[0], "where") and len(roots[0].args) == 2:
            roots[:1] = roots[0].args
        with contextlib.suppress(InvalidFormula, OutOfRange):  # The real evaluation raises these.
            for root in roots:
                self.evaluate(root)
        self.in_f64 = self.converts_wide

    def extent(self, axis: str, reads: list[ast.Subscript], stated: Mapping[str, int]) -> int:
        if axis in self.inline:
            return self.inline[axis]
        sizes = {
            (size, size == 1 and read is not self.target)
            for read in reads
            for index, size in zip(indices_of(read), self.tensor(read).shape, strict=True)
            if isinstance(index, ast.Name) and index.id == axis
        }
        if axis in stated:
            if not np.issubdtype(type(stated[axis]), np.integer) or stated[axis] < 0:
                raise InvalidFormula(f"axis {axis} cannot have the extent {stated[axis]}")
            sizes.add((int(stated[axis]), False))
        if not sizes:
            raise InvalidFormula(f"no tensor gives axis {axis} an extent: state it")
        binding = {size for size, broadcasts in sizes if not broadcasts}
        if len(binding) > 1:
            raise InvalidFormula(f"axis {axis} has conflicting extents {sorted(binding)}")
        return next(iter(binding), 1)

    def as_extent(self, axis: str, node: ast.expr) -> int:
        reads = (isinstance(part, ast.Subscript) or self.is_rank_0(part) for part in walk(node))
        if self.axes or any(reads) or self.integer(node) < 0:
            raise InvalidFormula(f"axis {axis} cannot have the extent {ast.unparse(node)}")
        return int(self.integer(node))

    def is_rank_0(self, node: ast.AST) -> bool:
        return self.is_scalar(node) and isinstance(self.inputs[node.id], np.ndarray)

    def tensor(self, read: ast.Subscript) -> np.ndarray:
        name = getattr(read.value, "id", None)
        if name not in self.inputs:
            raise InvalidFormula(f"no tensor is named {name}")
        tensor = np.asarray(self.inputs[name])
        if tensor.ndim != len(indices_of(read)):
            raise InvalidFormula(f"{name} has rank {tensor.ndim}")
        return tensor

    def free_axes(self, node: ast.AST) -> set[str]:
        if is_call(node, "size"):
            return set()
        if self.is_axis(node):
            return {node.id}
        free = set().union(*(self.free_axes(child) for child in operands_of(node)))
        drops = is_call(node, *REDUCTIONS) or (is_call(node, *SORTS) and option(node, "at"))
        return free - set(self.reduced_axes(node)) if drops else free

    def reduced_axes(self, call: ast.Call) -> list[str]:
        rest = call.args[2 if is_call(call, "recurrence") else 1 :]
        named = [arg.id for arg in rest if self.is_axis(arg)]
        if len(named) > 1 and is_call(call, *SCANS, *SORTS):
            raise InvalidFormula(f"{call.func.id} takes one axis")
        if not named or len(set(named)) != len(rest):
            raise InvalidFormula(f"{call.func.id} takes an expression, then distinct axes")
        return named

    def shape(self, axes: Sequence[str]) -> list[int]:
        return [self.extents[axis] if axis in axes else 1 for axis in self.axes]

    def constant(self, number: Any) -> np.ndarray:
        return np.reshape(number, self.shape([]))

    def literal(self, number: Any) -> Value:
        if isinstance(number, int | np.uint64) and 2**63 <= number < 2**64:
            return Value(self.constant(int(number) - 2**64), large=self.constant(float(number)))
        if isinstance(number, int) and not -(2**63) <= number < 2**63:
            raise InvalidFormula("an integer does not fit 64 bits")
        return Value(widen(self.constant(number)).data)

    def as_float(self, value: Value) -> np.ndarray:
        self.converts_wide |= value.wide
        return value.unwrapped.astype(np.float64)

    def is_given(self, node: ast.expr) -> bool:
        """Whether it is a literal or a number that is an input, perhaps negated."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return self.is_given(node.operand)
        is_number = isinstance(node, ast.Name) and not (self.is_axis(node) or self.is_rank_0(node))
        return is_number or isinstance(node, ast.Constant)

    def compare(self, op: ast.cmpop, *sides: tuple[ast.expr, Value]) -> np.ndarray:
        """Floats are compared in the statement's type, so that 0.1 equals a stored f32 0.1.

        An integer is compared exactly: with such a float, or with a number as it was given.
        """
        wraps = isinstance(op, ast.Eq | ast.NotEq) and not any(v.is_float for _, v in sides)
        arrays = [value.number if wraps else value.unwrapped for _, value in sides]
        floats = [i for i, array in enumerate(arrays) if array.dtype.kind == "f"]
        for i in floats:
            if len(floats) == 2 or not self.is_given(sides[i][0]):
                self.converts_wide |= sides[1 - i][1].wide
                arrays[i] = arrays[i].astype(np.float64 if self.in_f64 else np.float32)
        if len(floats) == 1:
            arrays = [array.astype(np.longdouble) for array in arrays]  # It holds every i64.
        return COMPARISONS[type(op)](*arrays)

    def locate(self, read: ast.Subscript, broadcast: bool) -> tuple[list[np.ndarray], np.ndarray]:
        """The index along each dimension, and where all of them are in range."""
        indices, inside = [], self.constant(True)
        for node, size in zip(indices_of(read), self.tensor(read).shape, strict=True):
            index = self.bits(node)
            if index.dtype == bool:
                raise InvalidFormula(f"{ast.unparse(node)} is a condition, and so no index")
            if broadcast and size == 1 and self.is_axis(node) and node.id not in self.inline:
                index = np.zeros_like(index)
            indices.append(index)
            inside = inside & (index >= 0) & (index < size)
        return np.broadcast_arrays(*indices), inside

    def read(self, node: ast.Subscript, fill: ast.expr | None = None) -> np.ndarray:
        indices, inside = self.locate(node, broadcast=True)
        if fill is None and not inside.all():
            raise OutOfRange(f"a read of {node.value.id} is out of range")
        tensor = self.tensor(node)
        data = np.zeros(inside.shape, tensor.dtype.newbyteorder("="))
        data[inside] = tensor[tuple(index[inside] for index in indices)]
        return data if fill is None else np.where(inside, data, self.store(fill, widen(data).dtype))

    def store(self, node: ast.expr, dtype: str) -> np.ndarray:
        """`node` as a `dtype`. What is only moved from a tensor of that type keeps its bits."""
        match node:
            case ast.Subscript() if self.type_read(node) == dtype:
                return self.read(node)
            case ast.Name(id=name) if self.type_read(node) == dtype:
                return self.constant(self.inputs[name].astype(DTYPES[dtype]))
            case ast.Call(ast.Name("pad"), [ast.Subscript() as read, *fill], []) if (
                self.type_read(read) == dtype and len(fill) <= 1
            ):
                return self.read(read, fill[0] if fill else ast.Constant(0))
            case ast.Call(ast.Name(name), [operand], []) if name == dtype:
                return self.store(operand, dtype)
            case ast.Call(ast.Name("where"), [test, yes, no], []) if dtype in FLOATS:
                sides = (self.store(side, dtype) for side in (yes, no))
                return np.where(self.condition(test), *sides)
        return self.convert(self.evaluate(node), dtype)

    @staticmethod
    def convert(value: Value, dtype: str) -> np.ndarray:
        return convert(value.unwrapped if dtype in FLOATS else value.data, dtype)

    def cast(self, value: Value, dtype: str) -> Value:
        if value.exact == dtype:
            return value
        self.converts_wide |= value.wide and dtype in FLOATS
        wide = value.wide and dtype not in FLOATS and dtype != "bool"
        return dataclasses.replace(widen(self.convert(value, dtype)), wide=wide)

    def integer(self, node: ast.expr) -> np.ndarray:
        data = self.evaluate(node).number
        if data.dtype.kind == "f":
            raise InvalidFormula(f"{ast.unparse(node)} must be an integer")
        return data

    def bits(self, node: ast.expr) -> np.ndarray:
        data = self.evaluate(node).data
        return data if data.dtype == bool else self.integer(node)

    def condition(self, node: ast.expr) -> np.ndarray:
        data = self.evaluate(node).data
        if data.dtype != bool:
            raise InvalidFormula(f"{ast.unparse(node)} must be a condition")
        return data

    def apply(self, function: Any, nodes: Sequence[ast.expr], as_float: bool = False) -> Value:
        values = [self.evaluate(node) for node in nodes]
        return self.combine(function, values, as_float)

    def combine(self, function: Any, values: Sequence[Value], as_float: bool = False) -> Value:
        if as_float or any(value.is_float for value in values):
            floats = frozenset().union(*(value.floats for value in values))
            return Value(np.asarray(function(*map(self.as_float, values))), floats)
        data = np.asarray(function(*(value.number for value in values)))
        return Value(data, wide=any(value.wide for value in values))

    def choose(self, test: np.ndarray, yes: Value, no: Value) -> Value:
        if yes.data.dtype == no.data.dtype == bool:
            return Value(np.where(test, yes.data, no.data))
        chosen = self.combine(functools.partial(np.where, test), [yes, no])
        if chosen.is_float or (yes.large is None and no.large is None):
            return chosen
        return dataclasses.replace(chosen, large=np.where(test, yes.unwrapped, no.unwrapped))

    def bitwise(self, function: Any, nodes: Sequence[ast.expr], shifts: bool = False) -> Value:
        values = [self.evaluate(node) for node in nodes]
        for node, value in zip(nodes, values, strict=True):
            if value.is_float:
                raise InvalidFormula(f"{ast.unparse(node)} must be an integer")
        if shifts or any(value.data.dtype != bool for value in values):
            return self.combine(function, values)
        return Value(function(*(value.data for value in values)))

    def evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=bool() | int() | float() as number):
                return self.literal(number)
            case ast.Name(id=name) if self.is_axis(node):
                return Value(np.arange(self.extents[name]).reshape(self.shape([name])))
            case ast.Name(id=name):
                scalar = self.inputs[name] if self.is_scalar(node) else CONSTANTS[name]
                if isinstance(scalar, np.ndarray):
                    return widen(self.constant(scalar))
                return self.literal(scalar)
            case ast.Subscript():
                return widen(self.read(node))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                value = self.evaluate(operand)
                large = None if value.large is None else -value.large
                return dataclasses.replace(self.combine(np.negative, [value]), large=large)
            case ast.UnaryOp(op=ast.Invert(), operand=operand):
                return self.bitwise(np.invert, [operand])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Value(~self.condition(operand))
            case ast.BoolOp(op=op, values=parts):
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return Value(functools.reduce(join, map(self.condition, parts)))
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(
                type(op) in COMPARISONS for op in ops
            ):
                sides = [(side, self.evaluate(side)) for side in (left, *rest)]
                tests = [self.compare(op, *sides[i : i + 2]) for i, op in enumerate(ops)]
                return Value(functools.reduce(np.logical_and, tests))
            case ast.BinOp(left=left, op=ast.Div() | ast.Pow() as op, right=right):
                function = np.divide if isinstance(op, ast.Div) else power
                return self.apply(function, [left, right], as_float=True)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return self.apply(ARITHMETIC[type(op)], [left, right])
            case ast.BinOp(left=left, op=op, right=right) if type(op) in BITWISE:
                shifts = isinstance(op, ast.LShift | ast.RShift)
                return self.bitwise(BITWISE[type(op)], [left, right], shifts)
            case ast.Call(func=ast.Name(id=name)) if name in REDUCTIONS or name == "softmax":
                return self.reduce(name, node)
            case ast.Call(func=ast.Name(id=name)) if name in SCANS:
                return self.scan(name, node)
            case ast.Call(func=ast.Name(id=name)) if name in SORTS:
                return self.sort(name, node)
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                return self.call(name, args)
        raise InvalidFormula(f"{ast.unparse(node)} is not part of the language")

    def call(self, name: str, args: list[ast.expr]) -> Value:
        match name, args:
            case _, [operand] if name in FLOAT_FUNCTIONS:
                value = self.evaluate(operand)
                if name in ROUNDINGS and not value.is_float:
                    return dataclasses.replace(value, data=value.number, exact=None)
                return self.combine(FLOAT_FUNCTIONS[name], [value], as_float=True)
            case _, _ if name in NUMBER_FUNCTIONS and len(args) == NUMBER_FUNCTIONS[name][0]:
                return self.apply(NUMBER_FUNCTIONS[name][1], args)
            case _, [_, _] if name in FUNCTIONS_OF_TWO_FLOATS:
                return self.apply(FUNCTIONS_OF_TWO_FLOATS[name], args, as_float=True)
            case _, [operand] if name in TESTS:
                return Value(TESTS[name](self.as_computed(self.evaluate(operand).number)))
            case "popcount", [operand]:
                return self.bitwise(
                    np.vectorize(lambda x: int(x).bit_count(), [np.int64]), args, True
                )
            case _, [operand] if name in DTYPES:
                return self.cast(self.evaluate(operand), name)
            case "where", [test, first, second]:
                yes, no = self.evaluate(first), self.evaluate(second)
                return self.choose(self.condition(test), yes, no)
            case "pad", [ast.Subscript() as read]:
                return widen(self.read(read, ast.Constant(0)))
            case "pad", [ast.Subscript() as read, fill]:
                return widen(self.read(read, fill))
            case "size", [axis] if self.is_axis(axis):
                return Value(self.constant(self.extents[axis.id]))
            case "size", [ast.Name(id=tensor), ast.Constant(value=int(dimension))] if (
                dimension < np.ndim(self.inputs.get(tensor))
            ):
                return Value(self.constant(np.shape(self.inputs[tensor])[dimension]))
            case "random", [seed, index]:
                return Value(split_mix(self.integer(seed), self.integer(index)))
        raise InvalidFormula(f"no function {name} takes these {len(args)} arguments")

    def kept(self, call: ast.Call) -> np.ndarray:
        """Where a reduction's terms count. A sum inherits the `where` of a softmax factor."""
        masks = [self.condition(test)] if (test := option(call, "where")) else []
        if is_call(call, "sum"):
            masks += [self.kept(f) for f in factors_of(call.args[0]) if is_call(f, "softmax")]
        return functools.reduce(np.logical_and, masks, self.constant(True))

    def reduce(self, name: str, call: ast.Call) -> Value:
        axes = self.reduced_axes(call)
        if name in ("max", "min") and set(axes) - self.free_axes(call.args[0]):
            raise InvalidFormula(f"{name} is over an axis that it does not read: {name}imum?")
        value = self.evaluate(call.args[0])
        x = self.as_float(value) if name in ("mean", "logsumexp", "softmax") else value.number
        x, kept, _ = np.broadcast_arrays(x, self.kept(call), np.empty(self.shape(axes)))
        over = {"axis": tuple(self.axes.index(axis) for axis in axes), "keepdims": True}
        low, high = (-np.inf, np.inf) if x.dtype.kind == "f" else (-(2**63), 2**63 - 1)
        if name in ("any", "all"):
            return Value(getattr(np, name)(x != 0, where=kept, **over))
        if name in ("sum", "prod"):
            return Value(getattr(np, name)(x, where=kept, **over), value.floats, wide=value.wide)
        if name == "mean":
            return Value(np.sum(x, where=kept, **over) / np.sum(kept, **over), value.floats)
        if name in ("logsumexp", "softmax"):
            x = np.where(kept, x, -np.inf)
            top = np.max(x, initial=-np.inf, **over)
            top = np.where(np.isinf(top), 0, top)
            weights = np.exp(x - top)
            total = np.sum(weights, **over)
            if name == "logsumexp":
                return Value(top + np.log(total), value.floats)
            return Value(np.where(kept & (total != 0), weights / total, 0), value.floats)
        extreme, start = (np.max, low) if name.endswith("max") else (np.min, high)
        best = extreme(x, where=kept, initial=start, **over)
        if not name.startswith("arg"):
            return Value(best, value.floats, wide=value.wide)
        if len(axes) != 1:
            raise InvalidFormula(f"{name} takes one axis")
        count = self.extents[axes[0]]
        position = np.where(kept & ((x == best) | (x != x)), self.integer(call.args[1]), count)
        first = np.min(position, initial=count, **over)
        return Value(np.where(first == count, -1, first), wide=value.wide)

    def as_computed(self, numbers: np.ndarray) -> np.ndarray:
        """Rounded as the statement would hold them, where that decides an order or a test."""
        is_single = numbers.dtype.kind == "f" and not self.in_f64
        return numbers.astype(np.float32).astype(np.float64) if is_single else numbers

    def rows(self, call: ast.Call, *terms: np.ndarray) -> tuple[int, list[np.ndarray]]:
        """Where the call's axis is, and its terms and its condition with that axis last."""
        (axis,) = self.reduced_axes(call)
        *arrays, _ = np.broadcast_arrays(*terms, self.kept(call), np.empty(self.shape([axis])))
        place = self.axes.index(axis)
        return place, [np.swapaxes(array, place, -1) for array in arrays]

    def scan(self, name: str, call: ast.Call) -> Value:
        def along(*terms: np.ndarray) -> np.ndarray:
            place, rows = self.rows(call, *terms)
            totals = orders.recurrence(*rows) if name == "recurrence" else orders.scan(name, *rows)
            return np.swapaxes(totals, place, -1)

        self.reduced_axes(call)
        return self.apply(along, call.args[:-1], as_float=name == "logcumsumexp")

    def sort(self, name: str, call: ast.Call) -> Value:
        (axis,) = self.reduced_axes(call)
        at, descending = option(call, "at"), option(call, "descending") or ast.Constant(False)
        if at and axis in self.free_axes(at):
            raise InvalidFormula(f"at= cannot read {axis}")
        if not (isinstance(descending, ast.Constant) and isinstance(descending.value, bool)):
            raise InvalidFormula("descending= takes True or False")
        value = self.evaluate(call.args[0])
        place, (x, kept) = self.rows(call, self.as_computed(value.number))
        ranks = np.swapaxes(self.integer(at or call.args[1]), place, -1)
        found = orders.pick(orders.order(x, kept, descending.value), ranks, -1)
        if name == "argsort":
            return Value(np.swapaxes(found, place, -1), wide=value.wide)
        found = orders.pick(x, found, orders.limits(x)[not descending.value])
        return Value(np.swapaxes(found, place, -1), value.floats, wide=value.wide)

    def extreme_of(self, target: ast.Subscript, node: ast.expr) -> np.ufunc | None:
        """What `y[g[i]] = maximum(y[g[i]], e)` or its like combines colliding writes with."""

        def sides(part: ast.expr) -> list[ast.expr]:
            is_same = is_call(part, node.func.id) and len(part.args) == 2
            return [side for arg in part.args for side in sides(arg)] if is_same else [part]

        def is_old(part: ast.expr) -> bool:
            if is_call(part, "pad"):
                part = part.args[0]
            return (
                isinstance(part, ast.Subscript)
                and part.value.id == target.value.id
                and list(map(ast.dump, indices_of(part))) == list(map(ast.dump, indices_of(target)))
            )

        if is_call(node, self.type_read(target)):
            node = node.args[0]
        if is_call(node, "maximum", "minimum") and any(map(is_old, sides(node))):
            return getattr(np, node.func.id)
        return None

    def value_over(self, axes: Sequence[str], expression: ast.expr) -> Value:
        if loose := self.free_axes(expression) - set(axes):
            raise InvalidFormula(f"axis {min(loose)} is neither on the left nor reduced")
        value = self.evaluate(expression)
        return dataclasses.replace(value, data=np.broadcast_to(value.data, self.shape(axes)))

    def stored_over(
        self, axes: Sequence[str], expression: ast.expr, value: Value, dtype: str
    ) -> np.ndarray:
        """`value` is that of `expression`."""
        may_move = dtype in value.floats
        data = self.store(expression, dtype) if may_move else self.convert(value, dtype)
        return np.broadcast_to(data, self.shape(axes))

    def create(
        self, indices: list[ast.expr], expression: ast.expr, dtype: str | None
    ) -> np.ndarray:
        axes = [index.id for index in indices if self.is_axis(index)]
        if len(set(axes)) != len(indices):
            raise InvalidFormula("a new tensor is indexed by distinct axes")
        value = self.value_over(axes, expression)
        data = self.stored_over(axes, expression, value, dtype or value.dtype)
        data = np.moveaxis(data, [self.axes.index(axis) for axis in axes], range(len(axes)))
        return data.reshape([self.extents[axis] for axis in axes]).copy()

    def write(self, target: ast.Subscript, expression: ast.expr, add: bool) -> np.ndarray:
        indices, inside = self.locate(target, broadcast=False)
        axes = sorted(self.free_axes(target))
        wanted = np.ones(self.shape(axes), bool)
        if is_call(expression, "where") and len(expression.args) == 2:
            test, expression = expression.args
            self.condition(test)
            wanted = self.value_over(axes, test).data
        if (wanted & ~inside).any():
            raise OutOfRange(f"a write to {target.value.id} is out of range")
        value = self.value_over(axes, expression)
        stored = widen(self.tensor(target))
        if value.data.dtype.kind == "f" and stored.dtype not in FLOATS:
            raise InvalidFormula(f"{target.value.id} is {stored.dtype}: cast the value to it")
        result = self.tensor(target).astype(DTYPES[stored.dtype])
        chosen = tuple(np.broadcast_to(index, wanted.shape)[wanted] for index in indices)
        data = self.stored_over(axes, expression, value, stored.dtype)[wanted]
        places = np.broadcast_to(np.arange(result.size).reshape(result.shape)[chosen], data.shape)
        if add:
            terms = value.unwrapped if stored.is_float else value.number
            total = stored.number.ravel().astype(np.longdouble if stored.is_float else np.int64)
            np.add.at(total, places, np.broadcast_to(terms, wanted.shape)[wanted])
            data = convert(total[places].astype(stored.number.dtype), stored.dtype)
        elif extreme := self.extreme_of(target, expression):
            best = stored.number.ravel().copy()
            extreme.at(best, places, widen(data).number)
            data = convert(best[places], stored.dtype)
        np.put(result, places, data)
        return result
