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

import pytest

import tilepool as tp

from .servers import PATIENCE_SECONDS
from .support import assert_serves, fails

ROOT = Path(__file__).resolve().parent.parent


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
