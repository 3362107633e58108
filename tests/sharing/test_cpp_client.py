"""The C++ client with tokens, TLS and overload."""

import os
import subprocess

import numpy as np

from ..certificates import certify
from ..servers import SIMULATOR, wait_until
from ..teams import token_of
from .work import CALLS_AT_ONCE, refusals, stalled_puts, wait_for_requests

READ, WRITE = "y[i] = x[i] + 1", "x[i] += 1"


def probe(team, *words):
    environment = {**os.environ, "TILEPOOL_TOKEN": token_of(team)}
    program = SIMULATOR.parent / "cpp_client/probe"
    return subprocess.check_output([program, *words], env=environment, text=True)


def test_tokens_names_and_mutual_tls(start_shared, tmp_path):
    ca, _ = certify(tmp_path / "authority")
    cert, key = certify(tmp_path / "both", tmp_path / "authority")
    flags = f"--tls_cert={cert}", f"--tls_key={key}", f"--tls_client_ca={ca}"
    server = start_shared(None, "--listen=127.0.0.1:0", *flags)
    red = server.connect(token=token_of("red"), ca=ca, cert=cert, key=key)
    red.put(np.int32([1]), name="x")
    assert probe("red", server.address, READ, ca, cert, key) == "red has x, y"
    assert red.get("y").numpy().tolist() == [2]
    assert probe("blue", server.address, READ, ca, cert, key).startswith("NOT_FOUND")
    assert probe("green", server.address, READ, ca, cert, key).startswith("UNAUTHENTICATED")
    assert probe("red", server.address, READ, ca).startswith("UNAVAILABLE")


def test_only_what_is_safe_is_retried(start_shared, bare, threads):
    server = start_shared()
    server.pool_of("red").put(np.int32([1]), name="x")
    with stalled_puts(bare(server, "red"), CALLS_AT_ONCE):
        wait_for_requests(server, "red", CALLS_AT_ONCE)
        assert probe("red", server.address, WRITE).startswith("RESOURCE_EXHAUSTED")
        assert refusals(server) == 1
        reading = threads.submit(probe, "red", server.address, READ)
        wait_until(lambda: refusals(server) > 2, "the call is tried again")
    assert reading.result() == "red has x, y"


def test_clients_spread_over_the_servers_of_one_name(start_shared):
    servers = [start_shared(None, "--listen=127.0.0.1:0") for _ in range(2)]
    pools = [server.pool_of("red") for server in servers]
    for pool in pools:
        pool.put(np.int32([1]), name="x")
    address = "ipv4:" + ",".join(s.address.replace("localhost", "127.0.0.1") for s in servers)
    for _ in range(30):
        assert probe("red", address, READ) == "red has x, y"
    assert [pool.names() for pool in pools] == [["x", "y"]] * 2
