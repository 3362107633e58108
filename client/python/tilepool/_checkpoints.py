"""Where the tensors of a checkpoint lie: in a safetensors file, its shards, or a GGUF file.

The formats' libraries check the files and find the tensors. They would map or read those whole, so
the bytes are read here, a chunk at a time.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

import safetensors

from . import _arrays, _dtypes
from ._errors import ArgumentError

_BY_SAFETENSORS_CODE = {
    **{name.upper(): name for name in _dtypes.BY_NAME if _dtypes.BY_NAME[name].bits >= 8},
    "F8_E4M3": "f8e4m3",
    "F8_E5M2": "f8e5m2",
    "F8_E8M0": "f8e8m0",
    "F4": "f4e2m1",
}
_GGUF_PART = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Entry:
    """One tensor, whose bytes in the file are those that travel."""

    key: str
    path: Path
    offset: int
    code: str  # The format's name for its type.
    shape: tuple[int, ...]

    @property
    def dtype(self) -> _dtypes.Dtype:
        if self.code not in _BY_SAFETENSORS_CODE:
            raise ArgumentError(f"{self.key} in {self.path} has the unsupported dtype {self.code}")
        return _dtypes.BY_NAME[_BY_SAFETENSORS_CODE[self.code]]

    @property
    def size(self) -> int:
        return self.dtype.wire_bytes(self.shape)

    def chunks(self) -> Iterator[bytes]:
        with _reading(self.path), self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.size, _arrays.CHUNK_BYTES):
                count = min(self.size - start, _arrays.CHUNK_BYTES)
                if len(data := file.read(count)) < count:
                    raise ValueError("it has been cut short")
                yield data


def entries_of(path: Path) -> list[Entry]:
    """`path` is a file of tensors, an index of shards, or a folder that has one checkpoint."""
    if path.is_dir():
        return _joined(map(entries_of, _checkpoint_in(path)))
    readers = {
        ".safetensors": safetensors_entries,
        ".json": _sharded_entries,
        ".gguf": _split_entries,
    }
    with _reading(path):
        path.stat()
    if path.suffix.lower() not in readers:
        raise ArgumentError(
            f"{path} is no checkpoint: give a .safetensors file, an index of such files, "
            "a .gguf file, or a folder that has those"
        )
    return readers[path.suffix.lower()](path)


def safetensors_entries(path: Path) -> list[Entry]:
    with _reading(path), path.open("rb") as file:
        with safetensors.safe_open(path, "np") as checked:
            keys = checked.offset_keys()
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    return [
        Entry(key, path, start + about["data_offsets"][0], about["dtype"], tuple(about["shape"]))
        for key, about in zip(keys, map(header.get, keys), strict=True)
    ]


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ArgumentError:
        raise
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror or error}") from None
    except (LookupError, OverflowError, ValueError, safetensors.SafetensorError) as error:
        raise ArgumentError(f"{path} is not a {path.suffix} file of numbers: {error}") from None


def _checkpoint_in(folder: Path) -> list[Path]:
    """The files to read. Hidden ones, such as macOS leaves beside each, do not count."""
    with _reading(folder):
        files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    for ending in (".safetensors.index.json", ".safetensors", ".gguf"):
        found = [path for path in files if path.name.lower().endswith(ending)]
        if ending == ".gguf":
            found = list(dict.fromkeys(_parts_of(path)[0] for path in found))
        if len(found) > 1 and ending != ".safetensors":
            raise ArgumentError(f"{folder} has both {found[0].name} and {found[1].name}: name one")
        if found:
            return found
    raise ArgumentError(f"{folder} has no .safetensors or .gguf file")


def _joined(shards: Iterable[list[Entry]]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for shard in shards:
        for entry in shard:
            if (first := entries.setdefault(entry.key, entry)) is not entry:
                raise ArgumentError(
                    f"{first.path} and {entry.path} both have {entry.key}: name one"
                )
    return list(entries.values())


def _sharded_entries(index: Path) -> list[Entry]:
    with _reading(index):
        content = json.loads(index.read_bytes())
    shards = content.get("weight_map") if isinstance(content, dict) else None
    if not isinstance(shards, dict) or not all(isinstance(name, str) for name in shards.values()):
        raise ArgumentError(f"{index} is no index of shards: it has no weight_map")
    entries: list[Entry] = []
    for name in dict.fromkeys(shards.values()):
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
            raise ArgumentError(f"{index} names {name}, which is outside its folder")
        entries += (
            e for e in safetensors_entries(index.parent / name) if shards.get(e.key) == name
        )
    for key in shards.keys() - {entry.key for entry in entries}:
        raise ArgumentError(f"{index} says that {shards[key]} has {key}, but it does not")
    return entries


def _parts_of(path: Path) -> list[Path]:
    """All the files of a GGUF checkpoint that llama.cpp has split, given any."""
    if not (match := _GGUF_PART.fullmatch(path.name)) or not int(match[2]):
        return [path]
    numbers = range(1, int(match[2]) + 1)
    return [path.with_name(f"{match[1]}-{n:05}-of-{match[2]}{match[3]}") for n in numbers]


def _split_entries(path: Path) -> list[Entry]:
    return _joined(map(_gguf_entries, _parts_of(path)))


def _gguf_entries(path: Path) -> list[Entry]:
    """A quantised tensor is its blocks' bytes, a row of them for each of its rows."""
    import gguf  # It takes longer to import than all the rest.

    with _reading(path):
        reader = gguf.GGUFReader(path)
        if reader.endianess != gguf.GGUFEndian.LITTLE:
            raise ValueError("it is big-endian")
    entries = []
    for tensor in reader.tensors:
        code, shape = tensor.tensor_type.name, tuple(map(int, reversed(tensor.shape)))
        if code not in _BY_SAFETENSORS_CODE:
            code, shape = "U8", tensor.data.shape
        entries.append(Entry(tensor.name, path, int(tensor.data_offset), code, shape))
    return entries
