"""Saving, loading and deep copies, which work on whole storages.

PyTorch would allocate those itself, and a device that is written in Python has no allocator. So the
methods that do are wrapped. They are unchanged for other devices.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import UntypedStorage

from ._hooks import DEVICE, NAME, Kernel, untraced
from ._lazy.stream import STREAM
from ._lazy.values import storage_for
from ._transfers import bytes_on_client, value_of_bytes


def _bytes_of(storage: UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage.cpu())


def _clone(storage: UntypedStorage) -> UntypedStorage:
    with STREAM.lock:
        return storage_for(storage.buffer.value, storage.nbytes())


def _cpu(storage: UntypedStorage) -> UntypedStorage:
    return bytes_on_client(storage).untyped_storage()


def _write_file(storage: UntypedStorage, *arguments: Any) -> None:
    _cpu(storage)._write_file(*arguments)


def _set_from_file(storage: UntypedStorage, *arguments: Any) -> UntypedStorage:
    read = UntypedStorage(storage.nbytes())._set_from_file(*arguments)
    with STREAM.lock:
        STREAM.write(storage.buffer, value_of_bytes(_bytes_of(read)))
    return storage


def _refuse(storage: UntypedStorage, *_: Any) -> None:
    raise RuntimeError(f"a storage on {NAME} cannot be resized, or shared with another process")


def _wrap(name: str, ours: Kernel) -> None:
    theirs = getattr(UntypedStorage, name)

    @functools.wraps(theirs)
    def method(storage: UntypedStorage, *args: Any, **kwargs: Any) -> Any:
        return (ours if hasattr(storage, "buffer") else theirs)(storage, *args, **kwargs)

    setattr(UntypedStorage, name, untraced(method))


def install() -> None:
    methods = {
        "clone": _clone,
        "cpu": _cpu,
        "_write_file": _write_file,
        "_set_from_file": _set_from_file,
    }
    for name, ours in (methods | {"resize_": _refuse}).items():
        _wrap(name, ours)
    move = UntypedStorage.to

    @functools.wraps(move)
    def to(storage: UntypedStorage, *, device: Any, non_blocking: bool = False) -> UntypedStorage:
        if torch.device(device).type != NAME:
            return move(
                storage, device=device, non_blocking=non_blocking and storage.device != DEVICE
            )
        if storage.device == DEVICE:
            return storage
        with STREAM.lock:
            return storage_for(value_of_bytes(_bytes_of(storage)), storage.nbytes())

    UntypedStorage.to = untraced(to)
