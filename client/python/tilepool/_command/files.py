"""Arrays in .npy, .npz and .safetensors files."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from .. import _arrays, _checkpoints, _dtypes
from .._errors import ArgumentError

SUFFIXES = (".npy", ".npz", ".safetensors")
Loaders = Mapping[str, Callable[[], NDArray[Any]]]

_DAMAGE = (EOFError, ValueError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
_NUMPY_TYPES = {"f64", "f32", "f16", "i64", "i32", "i16", "i8", "u32", "u16", "u8", "bool"}
_SAFETENSORS_TYPES = _NUMPY_TYPES | {"bf16", "f8e4m3", "f8e5m2"}


def suffix_of(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise ArgumentError(f"{path} must end in .npy, .npz or .safetensors")
    return path.suffix.lower()


@contextlib.contextmanager
def arrays_in(path: Path) -> Iterator[Loaders]:
    """By key, a function that reads each array. The key in a .npy file is the file's stem."""
    suffix = suffix_of(path)
    try:
        with path.open("rb") as file:
            if suffix == ".npy":
                np.lib.format.read_magic(file)
                yield {path.stem: lambda: _typed(path, lambda: np.load(path, mmap_mode="r"))}
            elif suffix == ".npz":
                archive = np.lib.npyio.NpzFile(file)
                yield {
                    key: functools.partial(
                        _typed, path, functools.partial(archive.__getitem__, key)
                    )
                    for key in archive.files
                }
            else:
                entries = _checkpoints.safetensors_entries(path)
                yield {entry.key: functools.partial(_read_entry, entry) for entry in entries}
    except ArgumentError:
        raise
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise ArgumentError(f"{path} is not a {suffix} file of numbers: {error}") from None


def _typed(path: Path, load: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """NumPy saves the types of ml_dtypes as plain bytes. Only bfloat16 has two of them."""
    try:
        array = load()
    except ValueError as error:
        if "'<f1'" not in str(error):  # What NumPy writes for float8_e5m2, and then cannot read.
            raise
    else:
        if array.dtype == "V2":
            return array.view(_dtypes.BY_NAME["bf16"].numpy)
        if array.dtype != "V1":
            return array
    raise ArgumentError(
        f"{path} has elements of one byte and does not say of which type, as when NumPy saves "
        "float8 or int4: save the array with safetensors.numpy.save_file, or convert it first "
        "with .astype(numpy.float32)"
    )


def _read_entry(entry: _checkpoints.Entry) -> NDArray[Any]:
    assembly = _arrays.Assembly(entry.dtype, entry.shape)
    for data in entry.chunks():
        assembly.add(data)
    return assembly.finish()


def check_destination(path: Path, results: int) -> None:
    """Fails now for what would otherwise fail once the work is done."""
    if suffix_of(path) == ".npy" and results > 1:
        raise ArgumentError(f"{path} can hold one array, not {results}: use .npz or .safetensors")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ArgumentError(f"cannot write {path}: it must be a file in a writable folder")


def save(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Replaces the file only once the new one is whole."""
    suffix = suffix_of(path)
    types = _SAFETENSORS_TYPES if suffix == ".safetensors" else _NUMPY_TYPES
    arrays = {name: _widened(name, array, types, suffix) for name, array in arrays.items()}
    aside = path.with_name(f".tilepool-{os.getpid()}{suffix}")
    try:
        if suffix == ".npy":
            (array,) = arrays.values()
            np.save(aside, array)
        elif suffix == ".npz":
            # numpy.savez would take a result named "file" for its own argument.
            with zipfile.ZipFile(aside, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array)
        else:
            # The library would make the file for its owner alone, whatever the umask.
            aside.touch()
            mode = aside.stat().st_mode
            safetensors.numpy.save_file(arrays, aside)
            aside.chmod(mode)
        aside.replace(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise ArgumentError(f"cannot write {path}: {error}") from None
    finally:
        aside.unlink(missing_ok=True)


def _widened(name: str, array: NDArray[Any], types: set[str], suffix: str) -> NDArray[Any]:
    dtype = _dtypes.lookup(array.dtype)
    if dtype.name in types:
        return array
    wide = "f32" if dtype.is_float else f"{dtype.name[0]}8"
    print(f"{suffix} has no {dtype.name}, so {name} is saved as {wide}", file=sys.stderr)
    return array.astype(_dtypes.BY_NAME[wide].numpy)
