"""Which users of its machine a server admits."""

import os
import re
import socket
from pathlib import Path

import pytest

from tests.support.basics import assert_serves
from tests.support.certificates import certify
from tests.support.users import STRANGER, call_as, needs_root
from tilepool._proto import tilepool_pb2 as pb

pytestmark = needs_root

SERVICE = pb.DESCRIPTOR.services_by_name["TilepoolService"]
METHODS = [f"/{SERVICE.full_name}/{method.name}" for method in SERVICE.methods]
STATUS = f"/{SERVICE.full_name}/GetStatus"
HEALTH = "/grpc.health.v1.Health/Check"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.fixture(params=["127.0.0.1", "[::1]", "unix"])
def start(request, start_server):
    """Gives a server, and an address of it that every user can connect to."""
    if request.param == "[::1]" and not has_ipv6():
        pytest.skip("this machine has no IPv6")

    def start(*flags):
        if request.param != "unix":
            server = start_server(f"--listen={request.param}:0", *flags)
            return server, re.search(r"listening on (\S+)", server.log())[1]
        server = start_server(*flags)
        path = Path(server.address.removeprefix("unix:"))
        path.chmod(0o777)
        path.parent.chmod(0o755)
        return server, server.address

    return start


def test_with_no_teams_another_user_gets_only_health(start):
    server, address = start("--metrics_listen=127.0.0.1:0")
    assert_serves(server.connect(address))
    answers = call_as(STRANGER, address, [HEALTH, REFLECTION, *METHODS])
    assert answers.pop(HEALTH) == "OK"
    for answer in answers.values():
        assert re.match("UNAUTHENTICATED: .*--teams.*--insecure", answer), answers
    assert (
        server.metrics()['tilepool_requests_total{code="UNAUTHENTICATED",method="Run",team=""}']
        == 1
    )
    assert call_as(os.geteuid(), address, [STATUS]) == {STATUS: "OK"}


def test_insecure_admits_every_user(start):
    _, address = start("--insecure")
    assert call_as(STRANGER, address, [STATUS]) == {STATUS: "OK"}


def test_tls_alone_admits_no_other_user_and_is_reloaded_for_both(start_server, tmp_path):
    certify(tmp_path / "first")
    certificate, key = certify(tmp_path / "server", tmp_path / "first")
    server = start_server("--listen=127.0.0.1:0", f"--tls_cert={certificate}", f"--tls_key={key}")
    ca, _ = certify(tmp_path / "second")
    certify(tmp_path / "server", tmp_path / "second")
    server.reload()
    for _ in range(2):
        assert server.connect(ca=ca).names() == []
    assert call_as(STRANGER, server.address, [STATUS], ca)[STATUS].startswith("UNAUTHENTICATED")
