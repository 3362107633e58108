"""Recorded statements, with their tensors, sizes and numbers left open.

Calls that differ only in those have one `Form`. A program is known by its forms and how they are
wired, so a loop's second pass makes no text, and a size that changes can become an input.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import NamedTuple

from .._errors import Stack
from .values import Value

Scalar = bool | int | float


class Step(NamedTuple):
    """A statement. Its text has the fields `{t[0]}`, `{s[0]}` and `{n[0]}`, and so on."""

    text: str
    tensors: tuple[int, ...]  # The form's slots. It makes or writes the first.
    sizes: tuple[bool, ...]  # Whether each is an extent, and not an offset or a stride.
    numbers: tuple[int, ...]
    # It copies the second tensor for later steps to write into, which it need not if that is dead.
    is_spare_copy: bool = False

    def moved(self, slots: Sequence[int], first_number: int) -> Step:
        return self._replace(
            tensors=tuple(slots[slot] for slot in self.tensors),
            numbers=tuple(first_number + number for number in self.numbers),
        )


class Form:
    """Steps over numbered slots: the inputs first. Equal forms are one object."""

    __slots__ = ("__weakref__", "outputs", "overwrites", "slots", "steps")
    _known: weakref.WeakValueDictionary[object, Form] = weakref.WeakValueDictionary()

    steps: tuple[Step, ...]
    slots: int
    outputs: tuple[int, ...]
    overwrites: tuple[int, ...]  # The inputs that it would write into if they were dead.

    @classmethod
    def of(cls, steps: Sequence[Step], inputs: int, outputs: Sequence[int]) -> Form:
        key = (tuple(steps), inputs, tuple(outputs))
        if (form := cls._known.get(key)) is None:
            form = cls._known[key] = cls()
            form.steps, form.outputs = tuple(steps), tuple(outputs)
            form.slots = max([inputs, *(step.tensors[0] + 1 for step in steps)])
            copied = {step.tensors[1] for step in steps if step.is_spare_copy}
            form.overwrites = tuple(sorted(slot for slot in copied if slot < inputs))
        return form


class Fragment(NamedTuple):
    """A form with the sizes of some call."""

    name: str  # Of the operator, for errors.
    form: Form
    sizes: tuple[int, ...]
    seeds: tuple[int, ...] = ()  # Which numbers are drawn anew for each call.
    checks: str = ""  # If one of its reads or writes may be out of range, what that means.
    is_product: bool = False  # Its result is likely to be stored, so a program can be cut after it.


class Node(NamedTuple):
    """A call."""

    fragment: Fragment
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    numbers: Sequence[Scalar]
    stack: Stack | None = None  # If the server may well refuse it.


def joined(name: str, nodes: Sequence[Node], inputs: list[Value], outputs: list[Value]) -> Fragment:
    """One fragment that does the work of the nodes. Its numbers are all theirs, in order."""
    slot_of = {value: slot for slot, value in enumerate(inputs)}
    steps: list[Step] = []
    sizes: list[int] = []
    seeds: list[int] = []
    slot_count, number_count = len(inputs), 0
    for node in nodes:
        form = node.fragment.form
        own = range(slot_count, slot_count + form.slots - len(node.inputs))
        slots = [*(slot_of[value] for value in node.inputs), *own]
        slot_of.update(zip(node.outputs, (slots[slot] for slot in form.outputs), strict=True))
        steps += (step.moved(slots, number_count) for step in form.steps)
        sizes += node.fragment.sizes
        seeds += (number_count + seed for seed in node.fragment.seeds)
        slot_count, number_count = own.stop, number_count + len(node.numbers)
    form = Form.of(steps, len(inputs), [slot_of[value] for value in outputs])
    checks = ", or ".join(sorted({node.fragment.checks for node in nodes} - {""}))
    return Fragment(name, form, tuple(sizes), tuple(seeds), checks)


def needed(nodes: Sequence[Node]) -> list[Node]:
    """Those that a held value depends on, and those whose indices must be checked."""
    kept: list[Node] = []
    read: set[Value] = set()
    for node in reversed(nodes):
        for value in node.outputs:
            if value in read or value.is_held():
                break
        else:
            if not node.fragment.checks:
                continue
        kept.append(node)
        read.update(node.inputs)
    return kept[::-1]
