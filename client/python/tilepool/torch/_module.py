"""`torch.tilepool`: what PyTorch and its users ask of a device's module, as of `torch.cuda`.

The pool is one device, so an argument that names one is ignored.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from .._status import Device
from ._hooks import untraced
from ._lazy.seeds import SEEDS
from ._lazy.stream import STREAM, translating
from ._transfers import UPLOADS

_initialized = True  # `torch.utils.checkpoint` then saves the generator's state.


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def _is_in_bad_fork() -> bool:
    """A forked worker may seed the generator, which is on the client."""
    return False


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def set_device(device: object) -> None:
    pass


@contextlib.contextmanager
def device(device: object) -> Iterator[None]:
    yield


@untraced
def synchronize(device: object = None) -> None:
    """Waits for every operator so far, and raises the first error among them."""
    with STREAM.lock:
        UPLOADS.close()
        STREAM.synchronize()


# ---- Memory ----


@untraced
def _devices() -> list[Device]:
    synchronize()
    with translating():
        pool = STREAM.remote.pool
        pool._connection.await_submitted()  # An answered request holds its tensors a moment longer.
        return list(pool.status().devices)


def memory_allocated(device: object = None) -> int:
    """The bytes that the team holds on the pool, once every operator so far is done."""
    return sum(each.memory_used for each in _devices())


memory_reserved = memory_allocated


def mem_get_info(device: object = None) -> tuple[int, int]:
    """The bytes that the team may still take on its fullest device, and its limit there."""
    fullest = max(_devices(), key=lambda each: each.memory_used)
    return fullest.memory_limit - fullest.memory_used, fullest.memory_limit


def empty_cache() -> None:
    """Frees now what has been dropped. That otherwise takes up to a twentieth of a second."""
    _devices()


def get_device_name(device: object = None) -> str:
    return max(_devices(), key=lambda each: each.memory_used).description


# ---- Autocast ----


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.bfloat16, torch.float16]


def is_bf16_supported() -> bool:
    return True


# ---- Random numbers ----


def manual_seed(seed: int) -> None:
    SEEDS.start(seed)


manual_seed_all = manual_seed


def initial_seed() -> int:
    return SEEDS.seed


def seed_all() -> None:
    manual_seed(torch.Generator().seed())


def get_rng_state(device: object = None) -> torch.Tensor:
    return torch.tensor(list(SEEDS.state), dtype=torch.uint8, device="cpu")


def set_rng_state(state: torch.Tensor, device: object = None) -> None:
    SEEDS.state = bytes(state.tolist())
