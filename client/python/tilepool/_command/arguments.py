"""From the command line's words to a formula, its inputs and its space."""

from __future__ import annotations

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import ArgumentError
from . import files

_MOST_KEYS_LISTED = 20
_FILE_AND_KEY = re.compile(r"(.*?\.(?:npz|safetensors)):(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Named:
    """An input that is one of the team's named tensors."""

    name: str


def read_formula(word: str) -> str:
    """Every formula has an equals sign, so a word is a file if it has none, or if it names one."""
    if "=" in word and not os.path.isfile(word):
        return word
    try:
        data = sys.stdin.buffer.read() if word == "-" else Path(word).read_bytes()
        encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()  # With any kind of line end.
        if text.strip():
            return text
        cause = "it is empty"
    except OSError as error:
        cause = error.strerror or str(error)
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text"
    raise ArgumentError(f"{word} is no formula, and cannot be read as a file of one: {cause}")


def read_inputs(words: Iterable[str], formula: str) -> dict[str, Any]:
    mentioned = set(re.findall(r"\w+", re.sub(r"#.*", "", formula)))
    inputs: dict[str, Any] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name.isidentifier() and not _is_path(word, name in mentioned):
            found = {name: _read_value(name, value)}
        else:
            found = _read_mentioned(Path(word).expanduser(), mentioned)
        if twice := sorted(found.keys() & inputs.keys()):
            raise ArgumentError(f"input {twice[0]} is given twice, the second time by {word}")
        inputs |= found
    return inputs


def read_list(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in text.split(",") if part.strip()))


def read_space(text: str) -> dict[str, int]:
    try:
        pairs = (part.split("=") for part in read_list(text))
        return {axis.strip(): int(extent) for axis, extent in pairs}
    except ValueError:
        raise ArgumentError(f"--space takes extents such as m=64,n=32, not {text!r}") from None


def _is_path(word: str, names_an_input: bool) -> bool:
    """Whether `lr=0.1/x.npy` is a file's path, and not the input `lr` and its file.

    If both files exist, the input wins where the formula has one of that name.
    """
    path, _ = _file_and_key(word.partition("=")[2])
    if Path(word).suffix.lower() not in files.SUFFIXES or (names_an_input and os.path.exists(path)):
        return False
    return os.path.exists(word.partition("/")[0])


def _file_and_key(value: str) -> tuple[Path, str | None]:
    match = _FILE_AND_KEY.fullmatch(value)
    return Path(match[1] if match else value).expanduser(), match[2] if match else None


def _read_value(name: str, value: str) -> Any:
    if value.startswith("@"):
        return Named(value[1:])
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(value)
    if _file_and_key(value)[0].suffix.lower() not in files.SUFFIXES:
        raise ArgumentError(
            f"input {name} must be a number, an @name, or a .npy, .npz or .safetensors file, "
            f"not {value!r}"
        )
    return read_array(name, value)


def read_array(name: str, value: str) -> Any:
    """`value` is FILE or FILE:KEY. Among a file's several arrays, the key defaults to `name`."""
    path, key = _file_and_key(value)
    with files.arrays_in(path) as arrays:
        if key is None:
            key = next(iter(arrays)) if len(arrays) == 1 else name
        if key not in arrays:
            raise ArgumentError(f"{path} has no array {key}: {_choices(arrays, path)}")
        return arrays[key]()


def _read_mentioned(path: Path, mentioned: set[str]) -> dict[str, Any]:
    with files.arrays_in(path) as arrays:
        if not mentioned & arrays.keys():
            raise ArgumentError(f"the formula names no array of {path}: {_choices(arrays, path)}")
        return {key: load() for key, load in arrays.items() if key in mentioned}


def _choices(arrays: files.Loaders, path: Path) -> str:
    if files.suffix_of(path) == ".npy":
        return f"write NAME={path}"
    keys = [*list(arrays)[:_MOST_KEYS_LISTED], *["..."] * (len(arrays) > _MOST_KEYS_LISTED)]
    return f"write NAME={path}:KEY, with one of {', '.join(keys)}" if keys else "it is empty"
