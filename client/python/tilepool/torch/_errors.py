"""The server's errors as PyTorch's, with the line of the user's program that caused each."""

from __future__ import annotations

import linecache
import os
import sys
import sysconfig
from types import CodeType, FrameType

import torch

from .._errors import Error

Stack = list[tuple[CodeType, int]]  # The innermost call first.

_FRAMEWORK = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)
_INSTALLED = tuple(sysconfig.get_path(name) + os.sep for name in ("purelib", "stdlib"))


class DeviceError(Error, RuntimeError):
    """What PyTorch would raise as a RuntimeError."""


class BadIndexError(DeviceError, IndexError):
    """PyTorch raises an IndexError for some indices and a RuntimeError for others."""


class PoolFullError(DeviceError, torch.OutOfMemoryError):  # type: ignore[misc]
    pass


_BY_CODE = {"OUT_OF_RANGE": BadIndexError, "RESOURCE_EXHAUSTED": PoolFullError}


def current_stack() -> Stack:
    stack = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        stack.append((frame.f_code, frame.f_lineno))
        frame = frame.f_back
    return stack


def outer_levels() -> int:
    """The `stacklevel` with which a warning names the caller of PyTorch."""
    files = (code.co_filename for code, _ in current_stack())
    return next((n for n, file in enumerate(files) if not file.startswith(_FRAMEWORK)), 1)


def translated(error: Error, cause: str = "", stack: Stack | None = None) -> DeviceError:
    lines = [cause or str(error)]
    if calls := _users_calls(stack or []):
        lines.append("The pool found this after the call had returned. It was made at")
    for code, line in calls:
        lines.append(f'  File "{code.co_filename}", line {line}, in {code.co_name}')
        lines.append(f"    {linecache.getline(code.co_filename, line).strip()}")
    return _BY_CODE.get(error.code, DeviceError)(error.code, "\n".join(lines))


def _users_calls(stack: Stack) -> Stack:
    """The last line in the user's own files, and the last in a library that it called."""
    outside = [call for call in stack if not call[0].co_filename.startswith((*_FRAMEWORK, "<e"))]
    own = [call for call in outside if not call[0].co_filename.startswith(_INSTALLED)]
    return list(dict.fromkeys([*own[:1], *outside[:1]]))
