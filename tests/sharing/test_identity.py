"""Tokens and the teams file."""

import grpc
import numpy as np
import pytest

import tilepool as tp
from tests.support.basics import MIB, assert_serves, fails
from tests.support.certificates import certify
from tests.support.servers import wait_until
from tests.support.teams import hash_of, teams_text, token_of

from .work import start_endless


def test_a_token_chooses_the_team(share, monkeypatch):
    server = share()
    monkeypatch.setenv("TILEPOOL_TOKEN", token_of("blue") + "\n")
    assert (server.pool_of("red").status().team, server.connect().status().team) == ("red", "blue")
    assert_serves(server.pool_of("red"))


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (None, "needs a team's token"),
        ("guess", "not one of any team's"),
        (hash_of(token_of("red")), "not one of any team's"),
    ],
)
def test_without_a_teams_token_nothing_is_served(start_shared, token, cause):
    with fails("UNAUTHENTICATED", cause):
        start_shared().connect(token=token)


def test_every_method_but_health_needs_a_token(start_shared, bare):
    client = bare(start_shared())
    for method in tp._proto.tilepool_pb2.DESCRIPTOR.services_by_name["TilepoolService"].methods:
        with fails("UNAUTHENTICATED"):
            client.call(method.name, method.input_type._concrete_class())
    path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
    with pytest.raises(grpc.RpcError):
        list(client.channel.stream_stream(path)(iter([b"\x3a\x00"])))
    assert client.is_serving()


def test_with_no_teams_file_there_is_one_team(server):
    assert server.connect(token="anything").status().team == "default"


@pytest.mark.parametrize("name", ["TILEPOOL_TEAMS", "TILEPOOL_TLS_CLIENT_CA"])
def test_an_empty_variable_turns_no_check_off(start_server, name):
    with pytest.raises(RuntimeError, match=f"exited with 2:\n.*{name}"):
        start_server(env={name: ""})


def test_only_an_admin_sees_other_teams(start_shared):
    server = start_shared(dict(red=dict(admin=True), blue=dict(weight=3, memory="8 MiB")))
    blue = server.pool_of("blue")
    _held = blue.zeros(MIB, "u8")
    assert blue.status().teams == []
    red_seen, blue_seen = server.pool_of("red").status().teams
    assert (red_seen.memory_used, blue_seen.name, blue_seen.weight) == (0, "blue", 3)
    assert (blue_seen.memory_used, blue_seen.devices[0].memory_limit) == (MIB, 8 * MIB)


def test_a_token_is_rotated_without_losing_tensors(share, bare):
    server = share()
    old = server.pool_of("red")
    old.put(np.int32([1, 2]), name="kept")
    running = start_endless(server, bare(server, "red"), "red")

    server.set_teams(dict(red=dict(token_sha256=[hash_of(token_of("red")), hash_of("new")])))
    assert old.names() == server.connect(token="new").names() == ["kept"]
    assert not running.done()

    server.set_teams(dict(red=dict(token_sha256=[hash_of("new")])))
    with fails("UNAUTHENTICATED"):
        old.names()
    wait_until(running.done, "the old token's call is cancelled")
    assert server.connect(token="new").get("kept").numpy().tolist() == [1, 2]


def test_a_removed_teams_tensors_go_if_nothing_is_stored(start_shared):
    server = start_shared(None, "--memory=8MiB", "--data_dir=")
    server.pool_of("red").put(np.zeros(6 * MIB, np.uint8), name="big")
    assert "the teams are blue" in server.set_teams(dict(blue={}))
    assert server.pool_of("blue").zeros(6 * MIB, "u8").shape == (6 * MIB,)
    server.set_teams(dict(red={}, blue={}))
    assert server.pool_of("red").names() == []


def test_a_bad_reload_keeps_the_teams(start_shared):
    server = start_shared()
    said = server.set_teams(dict(green=dict(wieght=2)))
    assert all(word in said for word in ("stay as they were", "teams.yaml:4", "wieght"))
    assert server.metrics()["tilepool_last_reload_succeeded"] == 0
    server.teams_file.unlink()
    assert "stay as they were" in server.reload()
    assert_serves(server.pool_of("red"))


def test_a_bad_file_stops_the_start(start_shared):
    with pytest.raises(RuntimeError, match=r"teams.yaml:4.*weight"):
        start_shared(dict(red=dict(weight=-1)))


def test_the_file_may_be_saved_on_windows(start_shared):
    server = start_shared()
    text = teams_text(dict(green=dict(memory="1 MB")))
    server.teams_file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    server.reload()
    assert server.pool_of("green").status().devices[0].memory_limit == 1_000_000


def test_beyond_loopback_it_takes_teams_and_tls(start_server, start_shared, tmp_path):
    certificate, key = certify(tmp_path / "server")
    tls = [f"--tls_cert={certificate}", f"--tls_key={key}"]
    for start in (
        start_server,
        lambda flag: start_server(flag, *tls),
        lambda f: start_shared({}, f),
    ):
        with pytest.raises(RuntimeError, match="--insecure"):
            start("--listen=0.0.0.0:0")
