"""The exception that every failure becomes, and the checks that many arguments share."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any


class Error(Exception):
    """A failed request. `code` is the gRPC status name, such as "INVALID_ARGUMENT"."""

    code: str

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        return Error, (self.code, str(self))


class ArgumentError(Error, ValueError):
    """A mistake found before anything is sent. It is a ValueError too, as NumPy's would be."""

    def __init__(self, message: str) -> None:
        super().__init__("INVALID_ARGUMENT", message)


class OperandError(ArgumentError, TypeError):
    """An operation that Python would refuse with a TypeError."""


class SubscriptError(ArgumentError, IndexError):
    """An index that NumPy would refuse with an IndexError."""


def integer(value: Any, what: str) -> int:
    """`value` as an int that fits 64 bits. `what` names it in the error."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise ArgumentError(f"{what} must be an integer, not {value!r}")
    if not -(2**63) <= number < 2**63:
        raise ArgumentError(f"{what} does not fit 64 bits: {number}")
    return number


def integers(values: Any, what: str) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    several = isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0
    return tuple(integer(value, what) for value in (values if several else [values]))


def text(value: Any, what: str) -> str:
    """`value`, if it is a string that can be sent."""
    if not isinstance(value, str):
        raise ArgumentError(f"{what} must be a string, not {type(value).__name__}")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise ArgumentError(f"{what} is not valid Unicode: {error}") from None
    return value


def names(values: Any, what: str) -> tuple[str, ...]:
    """The distinct strings of a list, in order. A bare string would pass for its letters."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ArgumentError(f"{what} must be a list of names, not {values!r}")
    return tuple(dict.fromkeys(text(value, f"a name in {what}") for value in values))
