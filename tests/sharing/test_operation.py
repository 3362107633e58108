"""Metrics, logs, health and draining."""

import contextlib
import json
import re
import signal
import socket
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.support.basics import ENDLESS_SUM, MIB, assert_serves, fails, invalid
from tests.support.certificates import certify
from tests.support.servers import PATIENCE_SECONDS, simulated, wait_until
from tests.support.teams import BareClient, token_of
from tilepool._proto import tilepool_pb2 as pb

from .work import start_endless


def test_metrics_follow_each_team_and_device(share):
    server = share(dict(red=dict(weight=3, memory="8MiB"), blue={}))
    red = server.pool_of("red")
    x = red.put(np.zeros(MIB, np.uint8), name="user_text")
    for _ in range(3):
        red.run("user_text = x[0]", dict(x=x))
    with invalid():
        red.run("user_text =")

    metrics, status = server.metrics(), red.status()
    place = f'team="red",device="{x.device}"'
    assert metrics['tilepool_requests_total{code="OK",method="Run",team="red"}'] == 3
    assert metrics['tilepool_requests_total{code="INVALID_ARGUMENT",method="Run",team="red"}'] == 1
    assert metrics['tilepool_request_seconds_count{method="Run",team="red"}'] == 4
    assert metrics[f'tilepool_queue_wait_seconds_count{{device="{x.device}",team="red"}}'] == 3
    assert metrics[f"tilepool_memory_used_bytes{{{place}}}"] == status.memory_used == MIB
    assert metrics[f"tilepool_memory_quota_bytes{{{place}}}"] == 8 * MIB
    busy = metrics[f"tilepool_device_seconds_total{{{place}}}"]
    assert 0 < busy == pytest.approx(status.device_seconds, rel=1e-14, abs=0)  # the page rounds it
    assert metrics[f'tilepool_plans_total{{{place},source="cache"}}'] == 2
    assert server.figure("kernels_total", "red") == server.figure("names", "red") == 1
    assert server.figure("team_weight", "red") == 3
    assert server.figure("device_seconds_total", "blue") == 0
    assert "user_text" not in str(metrics)


def metrics_port_of(server):
    return "127.0.0.1", int(re.search(r":(\d+)/metrics", server.log())[1])


def test_idle_connections_hold_up_neither_metrics_nor_the_images_health_check(start_shared):
    server = start_shared()
    host, port = metrics_port_of(server)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection((host, port))) for _ in range(600)]
        for connection in idle[-200:]:
            connection.sendall(b"GET /metrics HTTP/1.1\r\n")
        assert server.metrics()["tilepool_healthy"] == 1
        script = Path(__file__).parents[2] / "deploy/healthcheck"
        environment = dict(TILEPOOL_METRICS_LISTEN=f"{host}:{port}")
        subprocess.run(["bash", script], env=environment, check=True, timeout=PATIENCE_SECONDS)

        # Neither waited for these to time out. Only the oldest are gone, to bound their number.
        idle[-1].sendall(b"\r\n")
        assert idle[-1].recv(15) == b"HTTP/1.1 200 OK"
        assert idle[0].recv(1) == b""


def test_the_metrics_port_answers_any_request(start_shared):
    address = metrics_port_of(start_shared())
    for request, status, has_body in [
        (b"GET /metrics?name=x HTTP/1.1\r\nHost: pool\r\n\r\n", 200, True),
        (b"GET /metrics HTTP/1.0\n\n", 200, True),
        (b"HEAD /metrics HTTP/1.1\r\n\r\n", 200, False),
        (b"GET / HTTP/1.1\r\n\r\n", 404, False),
        (b"DELETE /metrics HTTP/1.1\r\n\r\n", 405, False),
        (b"\xff\x00\r\n\r\n", 400, False),
        (b"x" * (16 * 1024 + 1), 431, False),
    ]:
        with socket.create_connection(address) as connection, connection.makefile("rb") as response:
            connection.sendall(request)
            head, _, body = response.read().partition(b"\r\n\r\n")
        assert (int(head.split()[1]), b"tilepool_healthy 1\n" in body) == (status, has_body)


def test_an_error_quotes_the_id_of_its_log_line(start_shared):
    server = start_shared(None, "--log_format=json")
    with fails("NOT_FOUND") as caught:
        server.pool_of("red").get('"}\\ é')
    request_id = re.fullmatch(r".* \(request (\w{16})\)", str(caught.value))[1]
    lines = [json.loads(line) for line in server.log().splitlines()]
    (line,) = [line for line in lines if line.get("request_id") == request_id]
    assert (line["team"], line["method"], line["code"]) == ("red", "GetTensor", "NOT_FOUND")
    assert line["message"] in str(caught.value)


def test_a_request_cannot_forge_a_log_line(start_shared):
    server = start_shared()
    with invalid():
        server.pool_of("red").run("y = 1", device="x\nforged")
    assert "forged" in server.log()
    assert "\nforged" not in server.log()


def test_a_server_whose_devices_all_fail_their_self_test_is_not_healthy(start_shared, bare):
    server = start_shared(env=simulated("sm_75", mutation="fma_drops_addend"))
    assert bare(server).is_serving()
    with fails("FAILED_PRECONDITION"):
        server.pool_of("red").run("y = 1")
    wait_until(lambda: not bare(server).is_serving(), "health turns")
    wait_until(lambda: server.metrics()["tilepool_healthy"] == 0, "its metric turns")


def drain(server):
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "draining" in server.log(), "the server drains")


def test_sigterm_finishes_what_is_under_way_and_takes_no_more(start_shared):
    server = start_shared()
    red, blue = server.pool_of("red"), server.pool_of("blue")
    assert_serves(blue)
    blocks = red.stream(f"y[i:{32 * MIB}] = i32(1)")
    total = next(blocks).array.sum()
    drain(server)
    with fails("UNAVAILABLE"):
        assert_serves(blue)
    assert total + sum(block.array.sum() for block in blocks) == 32 * MIB
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert "no request is under way" in server.log()


@pytest.mark.parametrize("seconds", [0.2, 3600])
def test_draining_ends_at_its_limit_or_a_second_signal(share, bare, seconds):
    server = share(None, f"--drain_seconds={seconds}")
    call = start_endless(server, bare(server, "red"), "red")
    drain(server)
    if seconds > PATIENCE_SECONDS:
        assert not call.done()
        server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert call.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


def test_the_port_for_probes_has_health_and_nothing_else(start_shared, threads, tmp_path):
    ca, _ = certify(tmp_path / "authority")
    cert, key = certify(tmp_path / "server", tmp_path / "authority")
    flags = "--listen=127.0.0.1:0", f"--tls_cert={cert}", f"--tls_key={key}"
    server = start_shared(None, *flags, "--health_listen=127.0.0.1:0")
    red = server.connect(token=token_of("red"), ca=ca)
    with BareClient(re.search(r"health is also at (\S+)", server.log())[1], "red") as probe:
        assert probe.is_serving()
        with fails("UNIMPLEMENTED"):
            probe.call("GetStatus", pb.GetStatusRequest())
        threads.submit(red.run, ENDLESS_SUM)
        wait_until(lambda: red.status().device_seconds, "the sum runs")
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not probe.is_serving(), "it drains")
