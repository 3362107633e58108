"""./dev python -m bench.soak [--minutes 10]

Clients of three teams do sound work amid cancels, tight deadlines, bad requests and each other's
deaths, while the server is stopped or killed now and then. Every answer must be right, the server
must not fail by itself, and its memory and files must come back.
"""

from __future__ import annotations

import argparse
import collections
import functools
import multiprocessing
import random
import signal
import tempfile
import time
from multiprocessing.process import BaseProcess
from pathlib import Path

import numpy as np

import tilepool as tp
from tests.support.servers import wait_until
from tests.support.teams import BareClient, SharedServer, Teams, token_of
from tilepool._proto import tilepool_pb2 as pb

from .service import MIB, memory_of
from .sharing import ENDLESS, request

TEAMS: Teams = {
    "red": {"weight": 3},
    "green": {"memory": "24MiB", "storage": "64MiB"},
    "blue": {"admin": True},
}
CLIENTS = 6
WARM_UP_SECONDS = 30
RESTART_SECONDS = 20  # Between two restarts, in the first half of the soak.
LEASE_SECONDS = 10  # Killed clients' tensors go both ways: for a full quota, and with the lease.


class Client:
    """Each public method is one thing that a client may do."""

    def __init__(self, address: str, team: str, seed: int) -> None:
        self._random = random.Random(seed)
        self._pool = tp.connect(address, token=token_of(team))
        self._bare = BareClient(address, team)

    def _matrix(self, *shape: int) -> np.ndarray:
        values = np.random.default_rng(self._random.getrandbits(32)).integers(-4, 5, shape, np.int8)
        return values.astype(np.float32)

    def _timeout(self) -> float | None:
        return self._random.choice([None, 10 ** self._random.uniform(-4, -1)])

    def multiply(self) -> None:
        a, b = self._matrix(self._random.randint(1, 600), 300), self._matrix(300, 500)
        resident = self._pool.put(b, tiles=self._random.choice([None, [(20, 20)]]))
        expect(self._pool.matmul(a, resident, timeout=self._timeout()), a @ b)

    def stream(self) -> None:
        x = self._matrix(self._random.randint(1, 4 * MIB))
        for block in self._pool.stream("y[i] = 2 * x[i]", {"x": x}, timeout=self._timeout()):
            expect(block.array, 2 * x[block.index])
            if self._random.random() < 0.1:
                return

    def write(self) -> None:
        x = self._matrix(1000, 64)
        tensor = self._pool.put(x)
        self._pool.run("v[i] += 1", {"v": tensor.view(x.size)}, timeout=self._timeout())
        expect(tensor.numpy(), x + 1)

    def share_a_name(self) -> None:
        name = f"shared{self._random.randrange(3)}"
        self._pool.put(np.full(MIB // 2, self._random.random(), np.float32), name=name)
        tensor = self._pool.get(name)
        if self._random.random() < 0.5:
            self._pool.run("x[i] += 1", {"x": tensor}, timeout=self._timeout())
            if self._random.random() < 0.5:
                self._pool.save(name)
            elif self._random.random() < 0.5:
                self._pool.restore(name)
        values = tensor.numpy()
        expect(values, np.full_like(values, values[0]))
        if self._random.random() < 0.5:
            tensor.free()

    def read_a_name(self) -> None:
        """There are more than green's quota of memory holds."""
        name = f"kept{(number := self._random.randrange(12))}"
        if name not in self._pool.names():
            self._pool.put(np.full(MIB, number, np.float32), name=name, read_only=True)
        expect(self._pool.get(name).numpy(), np.full(MIB, number, np.float32))

    def cancel(self) -> None:
        call = self._bare.run(request(ENDLESS))
        time.sleep(self._random.uniform(0, 0.03))
        call.cancel()

    def send_damage(self) -> None:
        array = pb.Array(dtype=pb.DTYPE_F32, shape=[4, 4], data=bytes(64))
        sound = pb.Computation(formula="y[i] = sum(x[i, j] * x[j, i], j)")
        sound.inputs.add(name="x", array=array)
        message = bytearray(pb.RunRequest(computation=sound).SerializeToString())
        for _ in range(self._random.randint(1, 3)):
            message[self._random.randrange(len(message) - 64)] = self._random.randrange(256)
        call = self._bare.channel.unary_unary("/tilepool.v1.TilepoolService/Run")
        code = call.future(bytes(message), 1, self._bare.metadata).code()
        if code.name in ("INTERNAL", "UNKNOWN"):
            raise AssertionError(f"{message!r} got {code}")

    def read_outside(self) -> None:
        inputs = {"x": self._matrix(9), "at": np.array([1, self._random.randint(9, 1 << 40)])}
        try:
            self._pool.run("y[i] = x[at[i]]", inputs)
        except tp.Error as error:
            if error.code != "OUT_OF_RANGE":
                raise
        else:
            raise AssertionError("a read outside a tensor was served")


def expect(got: np.ndarray, want: np.ndarray) -> None:
    if not np.array_equal(got, want):
        raise AssertionError("a wrong answer")


def work(address: str, seed: int, with_restarts: bool) -> None:
    """Runs until it is killed, unless something is wrong."""
    excuses = ["no tensor named", "has just been replaced"]
    if with_restarts:
        excuses += ["is unavailable", "lost in a restart", "had been written and not saved"]
    client, choose = None, random.Random(seed).choice
    actions = [name for name in dir(Client) if name[0] != "_"]
    while True:
        try:
            client = client or Client(address, list(TEAMS)[seed % len(TEAMS)], seed)
            getattr(client, choose(actions))()
        except tp.Error as error:
            is_refusal = error.code in ("DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED")
            if not is_refusal and not any(excuse in str(error) for excuse in excuses):
                raise


def soak(server: SharedServer, seconds: float, with_restarts: bool = False) -> int:
    """Keeps replacing the oldest client. Returns how many it killed."""
    clients: collections.deque[BaseProcess] = collections.deque()
    end, seed = time.monotonic() + seconds, 0
    next_restart = time.monotonic() + RESTART_SECONDS
    try:
        while time.monotonic() < end:
            seed += 1
            client = multiprocessing.get_context("spawn").Process(
                target=work, args=(server.address, seed, with_restarts)
            )
            client.start()
            clients.append(client)
            if len(clients) == CLIENTS:
                time.sleep(random.uniform(0.5, 3))
                if server.process.poll() is not None or not all(c.is_alive() for c in clients):
                    raise SystemExit(f"something has failed. The log ends:\n{server.log()[-4000:]}")
                clients.popleft().kill()
            if with_restarts and time.monotonic() > next_restart:
                server.restart(random.choice([signal.SIGTERM, signal.SIGKILL]))
                next_restart = time.monotonic() + RESTART_SECONDS
    finally:
        for each in clients:
            each.kill()
    return seed


def resting_memory(server: SharedServer) -> int:
    """What the process has resident once the teams hold nothing."""
    wait_until(lambda: is_zero(server, "sessions"), "all have left")
    for team in TEAMS:
        with server.pool_of(team) as pool:
            for name in pool.names():
                pool.get(name).free()
    for figure in ("memory_used_bytes", "stored_bytes", "handles", "requests_under_way"):
        wait_until(functools.partial(is_zero, server, figure), f"{figure} is 0")
    if files := server.stored_files():
        raise SystemExit(f"files have leaked: {files}")
    time.sleep(5)  # Freed blocks are kept for a while.
    return memory_of(server.process.pid, "VmRSS")


def is_zero(server: SharedServer, figure: str) -> bool:
    return not any(server.figure(figure, team) for team in TEAMS)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as directory:
        flags = ["--memory=1GiB", f"--cache_dir={directory}/cache", "--drain_seconds=1"]
        flags.append(f"--lease_seconds={LEASE_SECONDS}")
        server = SharedServer(Path(directory), TEAMS, flags)
        try:
            killed = soak(server, 30 * minutes, with_restarts=True)
            resting_memory(server)
            starts = server.log().count("is listening on")
            soak(server, WARM_UP_SECONDS)
            before = resting_memory(server)
            killed += soak(server, 30 * minutes)
            after = resting_memory(server)
            codes: collections.Counter[str] = collections.Counter()
            for sample, count in server.metrics().items():
                if sample.startswith("tilepool_requests_total"):
                    codes[sample.split('"')[1]] += int(count)
        finally:
            server.stop()
        if server.process.returncode != 0 or "INTERNAL" in server.log():
            raise SystemExit(f"the server has failed. Its log ends:\n{server.log()[-4000:]}")
    print(f"no wrong answer; {killed} clients killed; {starts - 1} restarts")
    print(f"calls since the last: {dict(codes.most_common())}")
    print(
        "teams hold 0 bytes and 0 files; "
        f"resident {before // MIB} MiB before, {after // MIB} MiB after"
    )


if __name__ == "__main__":
    main()
