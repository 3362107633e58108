"""Unchanged PyTorch programs on the pool, against PyTorch in process: eager, and with Inductor.

Each call uploads its batch and downloads its result.
"""

from __future__ import annotations

import copy
import statistics
import warnings
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor

import tilepool.torch

from .pytorch_models import LANGUAGE_MODEL, WORKS, Batch, Work, load_language_model
from .timing import best_time, check, race

PEER = "PyTorch"
WAYS = {  # The device, and the backend of torch.compile.
    PEER: ("cpu", None),
    "Inductor": ("cpu", "inductor"),
    "eager": ("tilepool", None),
    "compiled": ("tilepool", "tilepool"),
}
TOKENS = 64
ROUNDS = 3
WARM_UP_CALLS = 3
TOLERANCE = 2e-3


def caller(
    work: Work, model: Any, batch: Batch, device: str, backend: str | None
) -> Callable[[], Tensor]:
    model = copy.deepcopy(model).to(device)
    trains = work.result == "loss"
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    forward = torch.compile(model, backend=backend) if backend else model

    def call() -> Tensor:
        with torch.set_grad_enabled(trains):
            result = forward(**{name: each.to(device) for name, each in batch.items()})[work.result]
        if trains:
            result.backward()
            optimizer.step()
            optimizer.zero_grad()
        return result.detach().cpu()

    return call


def generator(model: Any, prompt: Tensor, device: str, backend: str | None) -> Callable[[], Tensor]:
    """Compiled, it has the static cache that transformers recommends for that."""
    model = copy.deepcopy(model).to(device)
    options: dict[str, Any] = dict(do_sample=False, min_new_tokens=TOKENS, max_new_tokens=TOKENS)
    if backend:
        model.forward = torch.compile(model.forward, backend=backend)
        options |= dict(cache_implementation="static", disable_compile=True)
    return lambda: model.generate(prompt.to(device), **options).cpu()


def report(name: str, seconds: float | None, ratios: dict[str, float]) -> None:
    figures = "".join(
        f"{ratios[way]:10.2f}" if way in ratios else " " * 10 for way in WAYS if way != PEER
    )
    print(f"{name:44}{'' if seconds is None else f'{seconds * 1e3:.1f}':>10}{figures}", flush=True)


def ratios_of(seconds: dict[str, float]) -> dict[str, float]:
    return {way: seconds[PEER] / each for way, each in seconds.items()}


def time_work(work: Work, ways: list[str]) -> dict[str, float]:
    model, batch = work.load(), work.batch()
    # Devices draw different dropout masks, so there is none.
    for module in model.modules():
        module.train(work.result == "loss" and "Norm" in type(module).__name__)
    calls = {way: caller(work, model, batch, *WAYS[way]) for way in ways}
    results = {way: [call() for _ in range(WARM_UP_CALLS)][-1] for way, call in calls.items()}
    for way, result in results.items():
        check(way, result, results[PEER], TOLERANCE)
    return race(calls, rounds=ROUNDS, turn=1.5 * best_time(calls[PEER]))


def time_generation(ways: list[str]) -> dict[str, float]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    prompt = tokenizer("The three laws of thermodynamics are", return_tensors="pt").input_ids
    model = load_language_model()
    calls = {way: generator(model, prompt, *WAYS[way]) for way in ways}
    results = {way: [call() for _ in range(2)][-1] for way, call in calls.items()}
    for way, tokens in results.items():
        check(way, tokens, results[PEER], 0)
    return {way: seconds / TOKENS for way, seconds in race(calls, rounds=ROUNDS).items()}


def run(only: str, ways: list[str] | None = None) -> None:
    ways = ways or list(WAYS)
    warnings.simplefilter("error", tilepool.torch.FallbackWarning)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(
        f"{'times as fast as PyTorch, eager':44}{'its ms':>10}"
        + "".join(f"{way:>10}" for way in WAYS if way != PEER)
    )
    rows = []
    for work in (each for each in WORKS if only in each.name):
        seconds = time_work(work, ways)
        rows.append(ratios_of(seconds))
        report(work.name, seconds[PEER], rows[-1])
        torch.compiler.reset()
    if len(rows) > 1:
        report(
            "geometric mean",
            None,
            {way: statistics.geometric_mean(row[way] for row in rows) for way in ways},
        )
    if only in (name := "generate, a token of SmolLM2-135M"):
        seconds = time_generation(ways)
        report(name, seconds[PEER], ratios_of(seconds))
