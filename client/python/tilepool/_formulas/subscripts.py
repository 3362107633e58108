"""Einsum's two ways to label dimensions, a string and sublists, as axes of a formula."""

from __future__ import annotations

import string
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from .._errors import ArgumentError

Labels = dict[str, Any]  # The user's label for each axis.


class Term(NamedTuple):
    """The axes of an operand or of the output."""

    text: str  # For errors.
    before: list[str]
    has_ellipsis: bool
    after: list[str]

    def axes(self, batch: list[str]) -> list[str]:
        """With `batch` in place of the ellipsis."""
        return [*self.before, *(batch if self.has_ellipsis else []), *self.after]


class Subscripts(NamedTuple):
    text: str  # For errors.
    terms: list[Term]
    output: Term | None  # If it is stated.
    operands: Sequence[Any]
    labels: Labels


def read_subscripts(first: Any, rest: Sequence[Any]) -> Subscripts:
    """The arguments are einsum's: a string and operands, or else operands and sublists in turn."""
    axes: dict[Hashable, str] = {}
    if isinstance(first, str):
        sources, arrow, target = first.replace(" ", "").partition("->")
        text, operands = repr(first), rest
        terms = [_term(repr(source), _letters(source), axes) for source in sources.split(",")]
        output = _term(repr(target), _letters(target), axes) if arrow else None
        if len(terms) != len(operands):
            raise ArgumentError(f"einsum {text} takes {len(terms)} operands, not {len(operands)}")
    elif rest:
        arguments = [first, *rest]
        stated = [arguments.pop()] if len(arguments) % 2 else []
        sublists = [_sublist(each) for each in arguments[1::2] + stated]
        text, operands = ", ".join(map(str, sublists)), arguments[::2]
        terms = [_term(str(sublist), sublist, axes) for sublist in sublists]
        output = terms.pop() if stated else None
    else:
        raise ArgumentError("einsum takes a string of subscripts, or a sublist after each operand")
    return Subscripts(text, terms, output, operands, {axis: label for label, axis in axes.items()})


def in_order(axes: list[str], labels: Labels) -> list[str]:
    """Sorted by their labels, as an output that is not stated has them."""
    try:
        return sorted(axes, key=labels.__getitem__)
    except TypeError:
        raise ArgumentError(
            "einsum's labels have no order, so the output needs a sublist"
        ) from None


def _letters(term: str) -> list[Any]:
    """As in opt_einsum, any character is a letter unless it is part of the syntax."""
    before, ellipsis, after = term.partition("...")
    if set(before + after) & set(".,->"):
        raise ArgumentError(f"einsum's term {term!r} must be letters and at most one '...'")
    return [*before, *([...] if ellipsis else []), *after]


def _sublist(sublist: Any) -> list[Any]:
    labels = list(sublist) if isinstance(sublist, Iterable) else None
    if labels is None or not all(isinstance(label, Hashable) for label in labels):
        raise ArgumentError(f"einsum's sublist must be a list of labels, not {sublist!r}")
    if labels.count(...) > 1:
        raise ArgumentError(f"einsum's sublist {labels} must have at most one '...'")
    return labels


def _term(text: str, labels: list[Any], axes: dict[Hashable, str]) -> Term:
    """Adds new labels to `axes`. An ASCII letter is its own axis, so that plans read well."""

    def axis(label: Hashable) -> str:
        is_letter = isinstance(label, str) and len(label) == 1 and label in string.ascii_letters
        return axes.setdefault(label, str(label) if is_letter else f"a{len(axes)}")

    has_ellipsis = ... in labels
    place = labels.index(...) if has_ellipsis else len(labels)
    before, after = labels[:place], labels[place + 1 :]
    return Term(text, list(map(axis, before)), has_ellipsis, list(map(axis, after)))
