"""One stream of a large tensor, each way, over TCP on loopback."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from tests.support.servers import Server

from .peers import flight
from .timing import race

BYTES = 1 << 28
BATCH_BYTES = (1 << 20, 1 << 24, BYTES)
PROGRAM = Path(__file__).resolve().parent.parent / "bazel-bin/bench/transfer"


def report(
    name: str, ours: Callable[[], object], peers: Mapping[str, Callable[[], object]]
) -> None:
    seconds = race({"tilepool": ours, **peers}, peers, rounds=5)
    peer = min(peers, key=seconds.__getitem__)
    rates = "".join(f"{BYTES / seconds[each] / 1e9:11.2f}" for each in ("tilepool", peer))
    print(f"{name:28}{rates}{seconds[peer] / seconds['tilepool']:7.2f}  {peer}", flush=True)


def from_python(server: Server) -> None:
    array = np.arange(BYTES // 4, dtype=np.int32)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(server.connect())
        peers = {
            f"Arrow Flight, batches of {size >> 20} MiB": stack.enter_context(flight.serve(size))
            for size in BATCH_BYTES
        }
        puts = {name: partial(peer.put, array) for name, peer in peers.items()}
        report("upload from Python", lambda: pool.put(array).free(), puts)
        tensor = pool.put(array)
        gets = {name: partial(peer.get, array) for name, peer in peers.items()}
        copies = [tensor.numpy(), *(get() for get in gets.values())]
        if not all(np.array_equal(copy, array) for copy in copies):
            raise AssertionError("a transfer changed the tensor")
        report("download to Python", tensor.numpy, gets)


def from_cpp(server: Server) -> None:
    command, pipe = [str(PROGRAM), server.address, str(BYTES)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def move(name: str) -> None:
            print(name, file=process.stdin, flush=True)
            if not process.stdout or process.stdout.readline() != "done\n":
                raise AssertionError(f"the {name} failed")

        for way, name in [("upload", "upload from C++"), ("download", "download to C++")]:
            report(name, partial(move, way), {"bare gRPC": partial(move, f"bare {way}")})


def run(only: str) -> None:
    print(f"{'transfer':28}{'GB/s':>11}{'peer GB/s':>11}{'ratio':>7}  best peer")
    with tempfile.TemporaryDirectory() as directory:
        server = Server(Path(directory), ["--listen=127.0.0.1:0"])
        try:
            for language, measure in [("Python", from_python), ("C++", from_cpp)]:
                if only in language:
                    measure(server)
        finally:
            server.stop()
