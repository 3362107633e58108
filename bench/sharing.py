"""Teams on one server, over loopback: shares, latency beside a neighbour, crowds and scaling."""

from __future__ import annotations

import collections
import contextlib
import itertools
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tilepool as tp
from tests.support.servers import wait_until
from tests.support.teams import BareClient, SharedServer, token_of
from tilepool._proto import tilepool_pb2 as pb

from .service import processor_seconds_of, seconds_of
from .timing import check

TEAMS = {"heavy": {"weight": 3}, "light": {"weight": 1, "admin": True}}
ENDLESS = "total = sum(random(1, i), i=1125899906842624)"
SECONDS = 5
NEIGHBOUR_SECONDS = 2  # The kernels of a flood must take longer than this to compile.
Load = contextlib.AbstractContextManager[None]


def request(formula: str) -> pb.RunRequest:
    return pb.RunRequest(computation=pb.Computation(formula=formula))


@contextlib.contextmanager
def repeating(call: Callable[[], object], threads: int) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.is_set():
            call()

    with ThreadPoolExecutor(threads) as executor:
        loops = [executor.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            over.set()
        for loop in loops:
            loop.result()


def products(server: SharedServer, team: str, edge: int) -> Load:
    """Four callers, each of which sends a product as soon as its last is answered."""
    pool = server.pool_of(team)
    x = pool.put(np.ones((edge, edge), np.float32))
    check("matmul", pool.matmul(x, x), np.full((edge, edge), edge), 0)
    return repeating(lambda: pool.matmul(x, x, keep=True), 4)


@contextlib.contextmanager
def pending(server: SharedServer, team: str, formulas: list[str]) -> Iterator[None]:
    with BareClient(server.address, team) as client:
        calls = [client.run(request(formula)) for formula in formulas]
        yield
        if all(call.done() for call in calls):
            raise AssertionError("the load ended before the measurement did")
    wait_until(lambda: server.figure("requests_under_way", team) == 0, "the load is cancelled")


@contextlib.contextmanager
def stalled_reader(server: SharedServer, team: str) -> Iterator[None]:
    with contextlib.closing(server.pool_of(team).stream(f"y[i:{1 << 28}] = f32(i)")) as blocks:
        next(blocks)
        yield


def shares(server: SharedServer) -> None:
    loads: dict[str, Callable[[str], Load]] = {
        "512³ products": lambda team: products(server, team, 512),
        "2048³ products": lambda team: products(server, team, 2048),
        "endless sums": lambda team: pending(server, team, [ENDLESS] * 8),
    }
    admin = server.pool_of("light")
    for heavy, light in itertools.product(loads, repeat=2):
        with loads[heavy]("heavy"), loads[light]("light"):
            time.sleep(0.5)
            before = np.array([team.device_seconds for team in admin.status().teams])
            time.sleep(SECONDS)
            used = np.array([team.device_seconds for team in admin.status().teams]) - before
        print(
            f"weight 3 sends {heavy}, weight 1 {light}: {used[0] / used[1]:.2f} to 1, "
            f"and the device is {used.sum() / SECONDS:.0%} busy"
        )


def neighbours(server: SharedServer) -> None:
    flood = [f"y[i:99] = exp(f32(i * i % {number}))" for number in range(2, 252)]
    loads: dict[str, Load] = {
        "nothing": contextlib.nullcontext(),
        "8 endless sums": pending(server, "heavy", [ENDLESS] * 8),
        "250 new kernels": pending(server, "heavy", flood),
        "a stalled reader": stalled_reader(server, "heavy"),
    }
    pool, x = server.pool_of("light"), np.arange(64, dtype=np.float32)

    def call() -> None:
        if not np.array_equal(pool.run("y[i] = 2 * x[i] + 1", {"x": x}), 2 * x + 1):
            raise AssertionError("a small call gave a wrong result")

    call()
    for name, load in loads.items():
        times: list[float] = []
        with load:
            end = time.monotonic() + NEIGHBOUR_SECONDS
            while time.monotonic() < end:
                times.append(seconds_of(call))
                time.sleep(0.003)
        median, high = np.percentile(times, [50, 99]) * 1e3
        print(f"a small call beside {name}: median {median:.2f} ms, p99 {high:.1f} ms")


def cancelling(server: SharedServer) -> None:
    admin, times = server.pool_of("light"), []
    with BareClient(server.address, "heavy") as client:
        for _ in range(50):
            before = admin.status().teams[0].device_seconds
            call = client.run(request(ENDLESS))
            while admin.status().teams[0].device_seconds < before + 0.02:
                time.sleep(0.007)
            start = time.perf_counter()
            call.cancel()
            while admin.status().teams[0].requests:
                pass
            times.append(time.perf_counter() - start)
    print(
        f"a cancelled sum ends in {np.median(times) * 1e3:.1f} ms, {max(times) * 1e3:.1f} at most"
    )


def visit(server: SharedServer, clients: int) -> collections.Counter[str]:
    """So many clients connect at once, and then each does the same work. Counts the outcomes."""
    together = threading.Barrier(clients)

    def client(number: int) -> list[str]:
        outcomes = []
        a = np.full((64, 64), number, np.float32)
        with tp.connect(server.address, token=token_of("heavy")) as pool:
            together.wait(60)
            for _ in range(10):
                try:
                    check("matmul", pool.matmul(a, pool.put(a)), a @ a, 0)
                    outcomes.append("right")
                except tp.Error as error:
                    outcomes.append(error.code)
        return outcomes

    with ThreadPoolExecutor(clients) as executor:
        return collections.Counter(itertools.chain(*executor.map(client, range(clients))))


def crowd(server: SharedServer) -> None:
    print(f"200 clients at once: {dict(visit(server, 200))}")


def scaling(server: SharedServer) -> None:
    pool, serial = server.pool_of("heavy"), itertools.count()
    one = np.ones(8, np.float32)

    def statements(count: int) -> None:  # The comment makes it new, so it is parsed and planned.
        lines = [f"x{step + 1}[i] = x{step}[i] + 1" for step in range(count)]
        result = pool.run("\n".join([*lines, f"# {next(serial)}"]), {"x0": one})
        check("statements", result, one + count, 0)

    def tensors(count: int) -> None:
        held = {f"x{index}": pool.put(one) for index in range(count)}
        lines = [
            f"y{index} = " + " + ".join(f"x{index + n}[0]" for n in range(4))
            for index in range(0, count, 4)
        ]
        sums = pool.run("\n".join(lines), held, outputs=[line.split()[0] for line in lines])
        check("tensors", list(sums.values()), 4, 0)

    works: dict[str, tuple[Callable[[int], object], int]] = {
        "statements": (statements, 400),
        "tensors": (tensors, 400),
        "clients": (lambda count: visit(server, count), 10),
    }

    def cost(work: Callable[[int], object], count: int) -> tuple[float, float]:
        """The time that passes, and that which the server spends."""
        before = processor_seconds_of(server.process.pid)
        seconds = seconds_of(lambda: work(count))
        return seconds, processor_seconds_of(server.process.pid) - before

    for name, (work, count) in works.items():
        few, many = (np.min([cost(work, n) for _ in range(3)], 0) for n in (count, 10 * count))
        longer, busier = many / few
        print(
            f"{10 * count} {name} take {many[0]:.2f} s: {longer:.1f} times as long as {count}, "
            f"and {busier:.1f} times the server's processor time"
        )


def run(only: str) -> None:
    for part in (shares, neighbours, cancelling, crowd, scaling):
        if only in part.__name__:
            with tempfile.TemporaryDirectory() as directory:
                flags = ["--listen=127.0.0.1:0", f"--cache_dir={directory}/cache"]
                server = SharedServer(Path(directory), TEAMS, flags)
                try:
                    part(server)
                finally:
                    server.stop()
