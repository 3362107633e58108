"""Finding a server, starting a private one, and installing the client."""

import gc
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import pytest

import tilepool as tp
import tilepool.dask
from tests.support.basics import assert_serves, fails, invalid
from tests.support.certificates import certify
from tests.support.network import unused_proxy
from tests.support.servers import PATIENCE_SECONDS
from tilepool._command.main import main
from tilepool._credentials import endpoint
from tilepool._private_server import private_server

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def private_server_ends(tmp_path, monkeypatch):
    """A function that waits for the next private server to end, and says whether it did."""
    wrapper = tmp_path / "tilepool-server"
    program = shutil.which("tilepool-server")
    # The pipe has a writer for exactly as long as the server lives.
    os.mkfifo(tmp_path / "alive")
    alive = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    wrapper.write_text(f'#!/bin/bash\nexec {{fd}}>"{tmp_path}/alive"\nexec "{program}" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    yield lambda: bool(select.select([alive], [], [], PATIENCE_SECONDS)[0])
    os.close(alive)


def test_the_address_may_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("TILEPOOL_ADDRESS", server.address)
    with tp.connect() as pool:
        assert server.address in repr(pool)
        assert_serves(pool)
    with fails("CANCELLED", "closed"):
        assert_serves(pool)


@pytest.mark.parametrize("address", ["", " ", "tls://"])
def test_an_empty_address_starts_no_private_server(monkeypatch, address):
    with invalid("the address is empty"):
        tp.connect(address)
    monkeypatch.setenv("TILEPOOL_ADDRESS", address)
    with invalid("TILEPOOL_ADDRESS is empty"):
        tp.connect()


def plaintext_endpoint(address, plaintext_token=None):
    """What `connect` would dial with a token. Nothing is dialled here."""
    return endpoint(address, "secret", None, None, None, plaintext_token)


@pytest.mark.parametrize(
    "address",
    [
        *("localhost:1", "LocalHost", "127.8.0.1:1", "[::1]:1", "::1", "[::ffff:127.0.0.1]:1"),
        *("0.0.0.0:1", "unix:a", "dns:///localhost:1", "ipv4:127.0.0.1:1,127.0.0.2:1"),
    ],
)
def test_a_token_may_go_to_loopback_in_clear_but_never_by_a_proxy(address):
    assert plaintext_endpoint(address).token == "secret"
    assert not plaintext_endpoint(f"tls://{address}").may_use_proxy


@pytest.mark.parametrize(
    "address",
    [
        *("pool.invalid:1", "192.0.2.1:1", "[2001:db8::1]:1", "localhost.invalid:1"),
        *("127.0.0.1.invalid:1", "dns://192.0.2.1/localhost:1", "ipv4:127.0.0.1:1,192.0.2.1:1"),
    ],
)
def test_a_token_goes_further_only_over_tls_or_when_told_to(address):
    with invalid("in clear", f"tls://{address}", "plaintext_token"):
        plaintext_endpoint(address)
    assert plaintext_endpoint(f"tls://{address}").may_use_proxy
    assert not plaintext_endpoint(address, True).may_use_proxy
    assert endpoint(address, "", None, None, None, None).token == ""


def test_the_variable_that_lets_a_token_go_in_clear(monkeypatch):
    for word, cause in ("", "in clear"), ("0", "in clear"), ("maybe", "must be 1, true"):
        monkeypatch.setenv("TILEPOOL_PLAINTEXT_TOKEN", word)
        with invalid(cause):
            plaintext_endpoint("pool.invalid:1")
    monkeypatch.setenv("TILEPOOL_PLAINTEXT_TOKEN", "True")
    assert plaintext_endpoint("pool.invalid:1").token == "secret"
    with invalid("in clear"):
        plaintext_endpoint("pool.invalid:1", False)


def test_dask_and_the_command_keep_to_that_rule(server, monkeypatch, capsys):
    monkeypatch.setattr("tilepool._credentials.is_loopback", lambda _: False)
    monkeypatch.setenv("TILEPOOL_TOKEN", "secret")
    with invalid("in clear"):
        tp.dask.run("y = 1", servers=[server.address])
    assert tp.dask.run("y = 1", servers=[server.address], plaintext_token=True).compute() == 1
    # The command sets both for its whole process.
    monkeypatch.setattr("tilepool._progress.delay_seconds", 0.0)
    monkeypatch.setenv("GRPC_VERBOSITY", "NONE")
    for flags, status in ([], 1), (["--plaintext_token"], 0):
        monkeypatch.setattr(sys, "argv", ["tilepool", "ls", "--address", server.address, *flags])
        assert main() == status
        assert ("in clear" in capsys.readouterr().err) == bool(status)


@pytest.mark.parametrize("tls", [False, True], ids=["plaintext", "TLS"])
def test_a_proxy_from_the_environment_is_not_used(start_server, tmp_path, tls):
    ca, _ = certify(tmp_path / "authority")
    cert, key = certify(tmp_path / "server", tmp_path / "authority")
    flags = [f"--tls_cert={cert}", f"--tls_key={key}"] * tls
    server = start_server("--listen=127.0.0.1:0", *flags)
    program = (
        f"import tilepool; tilepool.connect({server.address!r}, ca={str(ca) if tls else None!r})"
    )
    with unused_proxy() as variables:
        subprocess.run([sys.executable, "-c", program], env=os.environ | variables, check=True)


def test_an_absent_server_is_named(tmp_path):
    with fails("UNAVAILABLE", "absent"):
        tp.connect(f"unix:{os.path.relpath(tmp_path / 'absent')}")


def test_a_listener_that_never_answers_is_named(monkeypatch):
    monkeypatch.setattr("tilepool._connection._CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with fails("UNAVAILABLE", address, "did not answer"):
            tp.connect(address)


def test_a_private_server_is_quiet_and_ends_with_its_pool(private_server_ends, capfd):
    with tp.connect() as pool:
        assert_serves(pool)
        directory = Path(pool._connection.channel.address.removeprefix("unix:")).parent
        assert directory.stat().st_mode & 0o077 == 0
    assert private_server_ends()
    assert not directory.exists()
    assert capfd.readouterr() == ("", "")


def test_a_private_server_lasts_as_long_as_its_tensors(private_server_ends):
    tensor = tp.connect().put([1, 2])
    gc.collect()
    assert tensor.numpy().tolist() == [1, 2]
    del tensor
    assert private_server_ends()


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"], ids=["exit", "SIGKILL"])
def test_a_private_server_ends_with_its_process(private_server_ends, ending):
    program = f"import os, tilepool; t = tilepool.connect().put(1); print(t, flush=True); {ending}"
    with tempfile.TemporaryDirectory() as directory:
        client = subprocess.run(
            [sys.executable, "-c", program],
            env={**os.environ, "TMPDIR": directory},
            capture_output=True,
            text=True,
            check=False,
        )
        assert (client.stdout, client.stderr) == ("Tensor(i64[], cpu)\n", "")
        assert private_server_ends()


def test_a_private_server_starts_under_a_long_temporary_directory(tmp_path, monkeypatch):
    (tmp_path / ("d" * 120)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ("d" * 120)))
    with tp.connect() as pool:
        assert_serves(pool)


def test_a_private_server_that_fails_shows_its_log(monkeypatch):
    monkeypatch.setenv("TILEPOOL_DEVICES", "abacus")
    with fails("UNAVAILABLE", "exited", "abacus"):
        tp.connect()


def test_with_no_server_to_start_the_error_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with fails("UNAVAILABLE", "TILEPOOL_ADDRESS", "PATH"):
        tp.connect()


def test_the_client_installs_with_pip(server, tmp_path):
    source = shutil.copytree(ROOT / "client/python", tmp_path / "source")  # pip builds in place.
    target = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--no-build-isolation", f"--target={target}", source], check=True)
    assert (target / "tilepool/py.typed").exists()
    assert (target / "tilepool/_proto/tilepool_pb2.pyi").exists()
    program = (
        f"import tilepool as tp; pool = tp.connect({server.address!r}); "
        "print(tp.__file__, pool.matmul([1, 2], [3, 4]))"
    )
    environment = {**os.environ, "PYTHONPATH": str(target)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output == f"{target}/tilepool/__init__.py 11\n"


def test_a_private_server_lets_a_quiet_client_ping():
    """The clients ping once a minute, and by default gRPC hangs up at the fourth ping."""
    options = [("grpc.keepalive_time_ms", 1000), ("grpc.http2.max_pings_without_data", 0)]
    with private_server() as address, grpc.insecure_channel(address, options) as channel:
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"", timeout=6)
        with pytest.raises(grpc.RpcError):
            list(watch)
        assert watch.code() == grpc.StatusCode.DEADLINE_EXCEEDED
