"""Follows a request while it runs."""

import time

import numpy as np

from tests.support.servers import wait_until


def assemble(blocks, **wanted):
    """The results that the blocks make up, which must cover each exactly once."""
    results = {name: np.zeros_like(want) for name, want in wanted.items()}
    visits = {name: np.zeros(want.shape, np.int8) for name, want in wanted.items()}
    for block in blocks:
        assert block.array.shape == np.shape(results[block.name][block.index])
        assert block.array.dtype == wanted[block.name].dtype
        results[block.name][block.index] = block.array
        visits[block.name][block.index] += 1
    assert all((count == 1).all() for count in visits.values())
    return results


def wait_until_busy(pool):
    wait_until(lambda: pool.status().device_seconds > 0.05, "the device is busy")


def wait_until_idle(pool):
    def idle():
        before = pool.status().device_seconds
        time.sleep(0.3)
        return pool.status().device_seconds == before

    wait_until(idle, "the device is idle")
    wait_until(lambda: pool.status().memory_used == 0, "the request's memory is freed")
