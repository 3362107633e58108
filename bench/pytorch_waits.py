"""What a PyTorch program waits for besides its kernels: the compiler at first, and the network."""

from __future__ import annotations

import asyncio
import contextlib
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers

import tilepool as tp
import tilepool.torch
from tests.support.servers import running_server

from .pytorch_models import WORKS, labelled, load_distilbert, tokens

STEPS = 15
DELAY_SECONDS = 0.05  # A step's own time varies by more than a shorter one would add.


def first_result() -> None:
    work = WORKS[0]
    model, batch = work.load(), work.batch()
    with (
        tempfile.TemporaryDirectory() as cache,
        running_server(env={"TILEPOOL_CACHE_DIR": cache}) as server,
    ):
        start = time.perf_counter()
        tilepool.torch.use(server.connect())
        with torch.no_grad():
            inputs = {name: each.to("tilepool") for name, each in batch.items()}
            model.to("tilepool")(**inputs)[work.result].cpu()
        seconds = time.perf_counter() - start
        print(f"{work.name}: {seconds:.1f} s to the first result, with no kernel cached")
        tilepool.torch.use(None)


@contextlib.contextmanager
def distant(address: str, seconds: float) -> Iterator[str]:
    """Another address for a server on a unix socket, whose answers come `seconds` late."""
    loop = asyncio.new_event_loop()

    async def pass_on(
        source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float
    ) -> None:
        while data := await source.read(1 << 20):
            loop.call_later(delay, target.write, data)
        loop.call_later(delay, target.close)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_unix_connection(address.removeprefix("unix:"))
        await asyncio.gather(pass_on(reader, requests, 0), pass_on(answers, writer, seconds))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "socket")
        listener = loop.run_until_complete(asyncio.start_unix_server(serve, path))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        yield f"unix:{path}"
        loop.call_soon_threadsafe(listener.close)


def seconds_per_step(address: str) -> float:
    """Of a small DistilBERT, which goes the same way through the library as the real one."""
    config = load_distilbert().config
    config.update(dict(dim=48, hidden_dim=96, n_layers=2))
    with tp.connect(address) as pool:
        tilepool.torch.use(pool)
        model = transformers.DistilBertForSequenceClassification(config).to("tilepool")
        optimizer = torch.optim.AdamW(model.parameters())
        times = []
        for _ in range(STEPS):
            start = time.perf_counter()
            batch = {name: each.to("tilepool") for name, each in labelled(tokens(8, 32), 2).items()}
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
            times.append(time.perf_counter() - start)
        tilepool.torch.use(None)
    return statistics.median(times[5:])


def run(only: str) -> None:
    first_result()
    with running_server() as server:
        times = []
        for delay in (0, 0.005, DELAY_SECONDS):
            with distant(server.address, delay) as address:
                times.append(seconds_per_step(address))
    near, five, far = (1e3 * each for each in times)
    print(f"a training step: {near:.0f} ms, and {five:.0f} ms with 5 ms added to each round trip")
    trips = (far - near) / DELAY_SECONDS / 1e3
    print(f"with {DELAY_SECONDS * 1e3:.0f} ms added: {far:.0f} ms, or {trips:.1f} round trips")
