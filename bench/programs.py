"""Whole programs: how well they fuse, how planning scales, and what undoing their writes costs."""

from __future__ import annotations

import bisect
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import transformers

import tilepool as tp
from examples import llama, operations

from .service import MIB, memory_of, seconds_of, serve
from .timing import check, race

EXTENTS = dict(h=8, i=4096, c=8192, d=64)
CONTEXT = 64  # Tokens that are in the cache already.
LAYERS, WIDTH, BATCH = 6, 2048, 256  # Of the network that is trained.


def compare(name: str, kernels: list[int], calls: list[Callable[[], Any]], rounds: int = 7) -> None:
    spelled, fused = calls
    check(name, spelled(), fused(), 1e-3)
    seconds = race(dict(spelled=spelled, fused=fused), rounds=rounds, turn=0.1)
    print(
        f"{name}: {kernels[0]} kernels against {kernels[1]} by hand, "
        f"{seconds['spelled'] * 1e3:.2f} ms, {seconds['spelled'] / seconds['fused']:.3f}x the time"
    )


def fusion(directory: Path) -> None:
    with serve(directory) as (pool, _, _):
        for name, program in operations.PROGRAMS.items():
            inputs = {
                key: pool.uniform([EXTENTS[axis] for axis in axes], seed, -1, 1)
                for seed, (key, axes) in enumerate(program.inputs.items())
            }
            functions = [pool.compile(formula, inputs) for formula in program[:2]]
            compare(name, [len(function.plan.kernels) for function in functions], [*functions])


def siblings(directory: Path) -> None:
    """What joining SwiGLU's products could gain at best: it is more work than one twice as wide."""
    swiglu = "y[m, n] = silu(sum(x[m, k] * w[0, n, k], k)) * sum(x[m, k] * w[1, n, k], k)"
    one = "y[m, s, n] = sum(x[m, k] * w[s, n, k], k)"
    with serve(directory) as (pool, _, _):
        for rows in 32, 512:
            inputs = dict(x=pool.uniform((rows, 1024)), w=pool.uniform((2, 2816, 1024), 1, -1, 1))
            calls = {text: pool.compile(text, inputs, keep=True) for text in (swiglu, one)}
            gate, up = np.moveaxis(calls[one]().numpy(), 1, 0)
            check("SwiGLU", calls[swiglu]().numpy(), gate * (1 + np.tanh(gate / 2)) / 2 * up, 1e-3)
            seconds = race(calls, rounds=15)
            print(
                f"SwiGLU of {rows} rows: {seconds[swiglu] / seconds[one]:.3f}x one product's time"
            )


def decoding_step(pool: tp.Pool, layer: str) -> tuple[dict[str, Any], int]:
    """The request for one token of the example's model, and its number of layers."""
    model = transformers.AutoModelForCausalLM.from_pretrained(llama.MODEL, dtype="float32")
    decoder = llama.Llama(pool, model.config, model.named_parameters(), layer=layer)
    table = np.arange(128, dtype=np.int32)
    decoder.step(range(CONTEXT), 0, table)
    return decoder.request([7], CONTEXT, table), model.config.num_hidden_layers


def decoding(directory: Path) -> None:
    with serve(directory) as (pool, _, _):
        fused, layers = decoding_step(pool, llama.LAYER)
        spelled = decoding_step(pool, operations.LLAMA_LAYER)[0] | dict(inputs=fused["inputs"])
        functions = [pool.compile(**request, outputs=["logits"]) for request in (spelled, fused)]
        compare(
            f"a token of SmolLM2-135M, with {layers} layers",
            [len(function.plan.kernels) for function in functions],
            [partial(lambda function: function()["logits"], function) for function in functions],
            rounds=31,
        )


def training_step(pool: tp.Pool) -> dict[str, Any]:
    """Adam on a deep network. Each layer is updated as soon as its gradient is known."""
    lines = [f"a{n + 1}[b, o] = tanh(sum(a{n}[b, k] * w{n}[o, k], k))" for n in range(LAYERS)]
    lines.append(f"e{LAYERS}[b, o] = a{LAYERS}[b, o] - a0[b, o]")
    inputs = dict(a0=pool.uniform((BATCH, WIDTH), 0, -1, 1))
    for n in reversed(range(LAYERS)):
        inputs[f"w{n}"] = pool.uniform((WIDTH, WIDTH), n, -0.03, 0.03)
        inputs |= {f"{moment}{n}": pool.zeros((WIDTH, WIDTH)) for moment in "mv"}
        lines += [
            f"d{n}[b, o] = e{n + 1}[b, o] * (1 - a{n + 1}[b, o] ** 2)",
            f"e{n}[b, k] = sum(d{n}[b, o] * w{n}[o, k], o)",
            f"g{n}[o, k] = sum(d{n}[b, o] * a{n}[b, k], b)",
            f"m{n}[o, k] = 0.9 * m{n}[o, k] + 0.1 * g{n}[o, k]",
            f"v{n}[o, k] = 0.999 * v{n}[o, k] + 0.001 * g{n}[o, k] ** 2",
            f"w{n}[o, k] = w{n}[o, k] - 1e-5 * m{n}[o, k] / (sqrt(v{n}[o, k]) + 1e-8)",
        ]
    lines.append(f"loss = mean(e{LAYERS}[b, o] ** 2, b, o)")
    return dict(formula="\n".join(lines), inputs=inputs)


def time_undoing(name: str, pool: tp.Pool, request: dict[str, Any], rounds: int) -> None:
    """A request saves nothing if it only just fits, so that is the one to compare with."""
    step = pool.compile(**request)
    device = pool.status().devices[0]
    free = device.memory_limit - device.memory_used

    def is_refused(filler: int) -> bool:
        held = pool.zeros(filler, "u8")
        try:
            step()
        except tp.Error as error:
            if error.code != "RESOURCE_EXHAUSTED":
                raise
            return True
        finally:
            held.free()
        return False

    least = free - step.plan.workspace_bytes - MIB
    filler = bisect.bisect_left(range(free), True, lo=max(least, 0), key=is_refused) - 1
    ratios = []
    for _ in range(rounds):
        held = pool.zeros(filler, "u8")
        bare = min(seconds_of(step) for _ in range(3))
        held.free()
        ratios.append(min(seconds_of(step) for _ in range(3)) / bare)
    print(f"undoing {name} of {bare * 1e3:.0f} ms: {np.median(ratios):.3f}x the time")


def undoing(directory: Path) -> None:
    with serve(directory, "--memory=1GiB") as (pool, _, _):
        time_undoing("a decoding step", pool, decoding_step(pool, llama.LAYER)[0], rounds=41)
    with serve(directory, "--memory=1GiB") as (pool, _, _):
        time_undoing("a training step", pool, training_step(pool), rounds=7)


def planning(directory: Path) -> None:
    statements = {
        "elementwise": "t{1}[i, j] = tanh(t{0}[i, j]) + x[i, j]",
        "norms": "t{1}[i, j] = t{0}[i, j] / sum(t{0}[i, j], {2})",
        "products": "t{1}[i, j] = relu(sum(t{0}[i, k] * x[k, j], k))",
    }
    inputs = dict.fromkeys(["t0", "x"], np.ones((64, 64), np.float32))
    for name, statement in statements.items():
        for count in 20_000, 100_000:
            formula = "\n".join(statement.format(n, n + 1, "ij"[n % 2]) for n in range(count))
            with serve(directory) as (pool, _, pid):
                seconds = seconds_of(partial(pool.explain, formula, inputs))
                peak = memory_of(pid, "VmHWM") / MIB
            print(f"planning {count:,} statements, {name}: {seconds:.2f} s, {peak:.0f} MiB")


def run(only: str) -> None:
    for part in (fusion, siblings, decoding, undoing, planning):
        if only in part.__name__:
            with tempfile.TemporaryDirectory() as directory:
                part(Path(directory))
