"""The PyTorch device "tilepool", and the `torch.compile` backend of that name.

import tilepool.torch

model = model.to("tilepool")
"""

from __future__ import annotations

from .._pool import Pool
from . import _install
from ._custom import run
from ._kernels.fallback import FallbackWarning
from ._lazy.stream import STREAM

__all__ = ["FallbackWarning", "run", "use"]


def use(pool: Pool | None) -> None:
    """Has the device run on that pool, or with None on `tilepool.connect()`'s, as at first.

    Tensors that are on an earlier pool move over as they are read, while that one is open.
    """
    with STREAM.lock:
        STREAM.use(pool)


_install.install()
