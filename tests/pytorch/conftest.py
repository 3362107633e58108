import warnings

import pytest
import torch

import tilepool as tp
import tilepool.torch


@pytest.fixture(autouse=True)
def device(server):
    """The device runs on a pool of the test's own, and nothing may fall back unannounced."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    tilepool.torch._kernels.fallback.warned.clear()
    with tp.connect(server.address) as pool, warnings.catch_warnings():
        warnings.simplefilter("error", tilepool.torch.FallbackWarning)
        tilepool.torch.use(pool)
        yield pool
        tilepool.torch.use(None)
