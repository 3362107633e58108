"""Runs a formula on Dask arrays, a block at a time, on several servers.

import tilepool.dask

c = tilepool.dask.run("c[m, n] = sum(a[m, k] * b[k, n], k)", dict(a=a, b=b), servers=addresses)
c.compute()
"""

try:
    from ._run import run
except ModuleNotFoundError as error:
    if error.name != "dask":
        raise
    raise ModuleNotFoundError('this needs Dask: install "tilepool[dask]"', name="dask") from None

__all__ = ["run"]
