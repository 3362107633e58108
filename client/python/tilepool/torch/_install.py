"""Tells PyTorch about the device. Nothing connects until a tensor needs the pool."""

from __future__ import annotations

import os
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import _autocast, _hooks, _module, _operators, _storages  # noqa: F401
from ._backend import backend
from ._hooks import AUTOGRAD_KEY, KEY, aten
from ._kernels import table
from ._lazy.stream import STREAM


def _can_take_data(tensor: Tensor, source: Tensor) -> bool:
    """`module.to` then keeps each `Parameter`, so weights stay tied and optimisers stay valid."""
    return all(each.layout == torch.strided and not each.is_meta for each in (tensor, source))


def _pinned(tensor: Tensor, device: torch.device | None = None) -> Tensor:
    """PyTorch asks its accelerator, now the pool, which has no use for pinned memory."""
    return tensor.clone()


def _end_step(*_: Any) -> None:
    """So that every step is the same program, whether or not the user reads its loss."""
    if not torch.compiler.is_compiling() and STREAM.pending:
        with STREAM.lock:
            STREAM.cut_before_next()


def install() -> None:
    _hooks.register_device(_module)
    table.install()
    for key in (KEY, AUTOGRAD_KEY):
        _hooks.register(aten._has_compatible_shallow_copy_type.default, _can_take_data, key)
    _hooks.register(aten._pin_memory.default, _pinned, "CPU")
    _autocast.install()
    _storages.install()
    _hooks.register_backend(backend)
    # Autograd has no thread for a device that comes after the process's first backward pass.
    torch.autograd.set_multithreading_enabled(False)
    # transformers would swap layers for prebuilt kernels, and refuse a device that has none.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    register_optimizer_step_post_hook(_hooks.untraced(_end_step))
