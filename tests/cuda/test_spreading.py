"""A name that stands for several servers, as a headless service's does."""

import numpy as np
import pytest

from tests.support.basics import assert_serves, fails
from tests.support.servers import answers, wait_until


@pytest.fixture
def replicas(start_server):
    """Three servers by their numbers, each with a tensor x of its number, and their one address."""
    servers = [start_server("--listen=127.0.0.1:0") for _ in range(3)]
    for number, server in enumerate(servers):
        server.connect().put(np.int32([number]), name="x")
    return servers, "ipv4:" + ",".join(s.address.replace("localhost", "127.0.0.1") for s in servers)


def number_of(pool):
    return int(pool.get("x").numpy()[0])


def test_clients_spread_and_each_stays_with_its_own(replicas):
    servers, address = replicas
    seen = set()
    for _ in range(50):
        with servers[0].connect(address) as pool:
            (number,) = {number_of(pool) for _ in range(4)}
            seen.add(number)
    assert seen == {0, 1, 2}


def test_a_client_whose_server_is_gone_moves_on_without_its_tensors(replicas):
    servers, address = replicas
    pool = servers[0].connect(address)
    first, kept = number_of(pool), pool.zeros(1)
    servers[first].kill()
    wait_until(lambda: answers(pool), "it has another server")
    assert number_of(pool) != first
    assert_serves(pool)
    with fails("NOT_FOUND"):
        kept.numpy()
