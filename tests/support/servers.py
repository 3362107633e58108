"""Real servers for tests, each a child process on a unix socket of its own."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tilepool as tp

PATIENCE_SECONDS = 60  # Only so that a test that would hang fails.
SIMULATOR = Path(__file__).resolve().parents[2] / "bazel-bin/tests/gpusim"


def simulated(devices: str, **settings: object) -> dict[str, str]:
    """The environment of a server whose GPUs are simulated `devices`, such as "sm_80,sm_90".

    Settings are the simulator's: `clock_khz=1` gives GPUSIM_CLOCK_KHZ=1.
    """
    return {
        "LD_LIBRARY_PATH": str(SIMULATOR),
        "GPUSIM_DEVICES": devices,
        "TILEPOOL_DEVICES": "auto",
        "TILEPOOL_LOAD_PTX": "1",
        **{f"GPUSIM_{name.upper()}": str(value) for name, value in settings.items()},
    }


def trusting(devices: str, **settings: object) -> dict[str, str]:
    """The same with no self-test, which would disable a broken leaf and so hide it.

    The GPUs are named, so that a server which cannot find them stops, and does not take the CPU.
    """
    names = ",".join(f"cuda:{number}" for number in range(devices.count(",") + 1))
    trust = {"TILEPOOL_INTERNAL_LEAVES": "fma,mma,wgmma", "TILEPOOL_DEVICES": names}
    return simulated(devices, **settings) | trust


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.01)


def answers(pool: tp.Pool) -> bool:
    try:
        pool.status()
    except tp.Error as error:
        return error.code != "UNAVAILABLE"
    return True


class Server:
    """A running tilepool-server, whose socket and log are in `directory`."""

    def __init__(
        self,
        directory: Path,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        program: str = "tilepool-server",
    ) -> None:
        if (path := shutil.which(program)) is None:
            raise FileNotFoundError(f"{program} is not on PATH: use ./dev python -m pytest")
        self._socket = directory / "socket"
        self._log = directory / "log"
        self.address = f"unix:{self._socket}"
        self._command = [path, f"--listen={self.address}", *flags]
        self._env = {**os.environ, "TILEPOOL_DEVICES": "cpu", "XDG_DATA_HOME": str(directory)}
        self._env |= env or {}
        self._pools: list[tp.Pool] = []
        self.start()

    def start(self) -> None:
        """Once the process has ended, starts another, and waits for open pools to reconnect."""
        with self._log.open("a") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(self._command, env=self._env, stdout=log, stderr=log)
        try:
            wait_until(self._listens, "the server listens")
            wait_until(lambda: all(map(answers, self._pools)), "the pools reconnect")
        except BaseException:
            self.kill()
            raise

    def connect(self, address: str | None = None, **credentials: Any) -> tp.Pool:
        """The pool is closed by `stop`."""
        self._pools.append(tp.connect(address or self.address, **credentials))
        return self._pools[-1]

    def stored_files(self) -> list[Path]:
        """All in its teams' folders, unless it was given a --data_dir."""
        return sorted(self._log.parent.glob("tilepool/*/team-*/*"))

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def latest_log(self) -> str:
        """Since the process last started."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def reload(self) -> str:
        """Sends SIGHUP, and returns what the server logs about it."""
        start = len(self.log())
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search("reloaded|stay as", self.log()[start:]), "the server reloads")
        return self.log()[start:]

    def metrics(self) -> dict[str, float]:
        """By each sample's name and labels, as they are written. It needs --metrics_listen."""
        url = re.findall(r"http://\S+/metrics", self.log())[-1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            samples = [line.rpartition(" ") for line in page.read().decode().splitlines()]
        return {name: float(value) for name, _, value in samples if not name.startswith("#")}

    def stop(self) -> None:
        while self._pools:
            self._pools.pop().close()
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.kill()

    def restart(self, ending: signal.Signals = signal.SIGTERM) -> None:
        """Its pools stay open."""
        self.process.send_signal(ending)
        self.process.wait(PATIENCE_SECONDS)
        self.start()

    def workers(self) -> dict[str, int]:
        """The process id of each GPU's worker, by the device's name."""
        tasks = Path(f"/proc/{self.process.pid}/task")
        found = {}
        for children in tasks.glob("*/children"):
            with contextlib.suppress(OSError):  # A thread or a compiler may end meanwhile.
                for child in children.read_text().split():
                    words = Path(f"/proc/{child}/cmdline").read_text().split("\0")
                    if "--internal_gpu_worker" in words:
                        found[words[2]] = int(child)
        return found

    def kill(self) -> None:
        """Ends the process as a crash would, leaving its pools open."""
        self.process.kill()
        self.process.wait()

    def _listens(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server exited with {self.process.returncode}:\n{self.log()}")
        return self.accepts()

    def accepts(self) -> bool:
        if bound := re.findall(r"listening on ([\d.]+|\[::1]):(\d+)", self.latest_log()):
            host, port = bound[-1]  # The flags have overridden the socket.
            self.address = f"{host if host == '[::1]' else 'localhost'}:{port}"
            return self.process.poll() is None
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._socket)) == 0


@contextlib.contextmanager
def running_server(flags=(), env=None):
    # Not pytest's directories, whose names are too long for a socket.
    with tempfile.TemporaryDirectory(prefix="tilepool-test-") as directory:
        server = Server(Path(directory), flags, env)
        try:
            yield server
        finally:
            server.stop()
