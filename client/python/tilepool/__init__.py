"""The client of tilepool: send a formula and its tensors to a server, and get the result.

import tilepool as tp

with tp.connect() as pool:
    c = pool.run("c[m, n] = sum(a[m, k] * b[k, n], k)", dict(a=a, b=b))
"""

from . import _fork  # noqa: F401  It must come before gRPC.
from ._errors import Error
from ._function import Function
from ._future import Future
from ._partitioning import Partitioning, cubes, planes, units, walk
from ._plan import Plan
from ._pool import Pool, connect
from ._space import Space
from ._tensor import Tensor

__all__ = [
    "Error",
    "Function",
    "Future",
    "Partitioning",
    "Plan",
    "Pool",
    "Space",
    "Tensor",
    "connect",
    "cubes",
    "planes",
    "units",
    "walk",
]
