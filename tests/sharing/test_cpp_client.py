"""The C++ client with tokens, TLS, overload and broken connections."""

import os
import subprocess

import numpy as np
import pytest

from tests.support.certificates import certify
from tests.support.cpp_client import PROGRAMS, holder
from tests.support.network import Relay, unused_proxy
from tests.support.servers import wait_until
from tests.support.teams import token_of

from .work import CALLS_AT_ONCE, refusals, stalled_puts, wait_for_requests

READ, WRITE = "y[i] = x[i] + 1", "x[i] += 1"


def probe(team, *words, **variables):
    environment = {**os.environ, "TILEPOOL_TOKEN": token_of(team), **variables}
    return subprocess.check_output([PROGRAMS / "probe", *words], env=environment, text=True)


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


@pytest.mark.parametrize("ending", ["return", "exit"])
def test_tls_works_until_the_process_has_ended(start_shared, tmp_path, ending):
    ca, _ = certify(tmp_path / "authority")
    cert, key = certify(tmp_path / "server", tmp_path / "authority")
    server = start_shared(None, "--listen=127.0.0.1:0", f"--tls_cert={cert}", f"--tls_key={key}")
    answers = subprocess.check_output(
        [PROGRAMS / "holder", server.address, ca],
        input=f"keep late {ending}",
        env={**os.environ, "TILEPOOL_TOKEN": token_of("red")},
        text=True,
    )
    assert answers.split() == ["OK"] * 3
    assert server.figure("handles", "red") == 0


def test_a_write_that_is_refused_for_overload_is_retried(start_shared, bare, threads):
    server = start_shared()
    x = server.pool_of("red").put(np.int32([1]), name="x")
    with stalled_puts(bare(server, "red"), CALLS_AT_ONCE):
        wait_for_requests(server, "red", CALLS_AT_ONCE)
        writing = threads.submit(probe, "red", server.address, WRITE)
        wait_until(lambda: refusals(server) > 2, "the call is tried again")
    assert writing.result() == "red has x, y"
    assert x.numpy().tolist() == [2]


def test_a_proxy_from_the_environment_is_not_used(start_shared):
    server = start_shared(None, "--listen=127.0.0.1:0")
    server.pool_of("red").put(np.int32([1]), name="x")
    with unused_proxy() as variables:
        assert probe("red", server.address, READ, **variables) == "red has x, y"


@pytest.mark.parametrize("ending", ["return", "exit"])
def test_a_session_outlives_its_connection_and_ends_with_its_process(start_shared, ending):
    server = start_shared()
    with Relay(server) as relay, holder(relay.address) as ask:
        assert ask("keep") == "OK"
        with relay.outage():
            wait_until(lambda: server.figure("sessions", "red") == 0, "the session is lost")
        wait_until(lambda: server.figure("sessions", "red") == 1, "it is resumed")
        assert ask("download") == "OK"
        assert ask(ending) == ""
    assert server.figure("handles", "red") == 0


def test_a_response_that_is_lost_leaks_nothing(start_shared, threads):
    server = start_shared()
    with Relay(server) as relay, holder(relay.address) as ask:
        assert ask("keep") == "OK"
        with relay.losing_responses():
            answer = threads.submit(ask, "keep")
            wait_until(lambda: server.figure("handles", "red") == 2, "the result is kept")
        assert answer.result() == "UNAVAILABLE"
        wait_until(lambda: server.figure("handles", "red") == 1, "it is dropped")
        assert ask("download") == "OK"


def test_clients_spread_over_the_servers_of_one_name(start_shared):
    servers = [start_shared(None, "--listen=127.0.0.1:0") for _ in range(2)]
    pools = [server.pool_of("red") for server in servers]
    for pool in pools:
        pool.put(np.int32([1]), name="x")
    address = "ipv4:" + ",".join(s.address.replace("localhost", "127.0.0.1") for s in servers)
    for _ in range(30):
        assert probe("red", address, READ) == "red has x, y"
    assert [pool.names() for pool in pools] == [["x", "y"]] * 2
