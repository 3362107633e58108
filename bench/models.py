"""The examples' models, whole: each token or image is one request."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
import transformers

import tilepool as tp
from examples import llama, resnet

from .peers.llama_cpp import LlamaCpp
from .timing import ROUNDS, best_time, check, race, settle

# Even a model with 4-bit weights must go on counting.
PROMPT = "".join(f"{number}, " for number in range(1, 12)).rstrip()
SEQUEL = " 12, 13, 14, 15"
TOKENS = 64
LONG_PROMPT = 512
TEXT = Path(__file__).parents[1] / "docs/tile_model.md"  # Its tokens are that prompt.


def report(name: str, ours: float, peers: Mapping[str, float]) -> None:
    peer = min(peers, key=peers.__getitem__)
    times = f"{ours * 1e3:8.2f}{peers[peer] * 1e3:9.2f}"
    print(f"{name:46}{times}{peers[peer] / ours:7.2f}  {peer}", flush=True)


def in_transformers(model: Any, prompt: list[int]) -> Iterator[int]:
    """Without `generate`, which is slower."""
    tokens, cache = torch.tensor([prompt]), None
    while True:
        output = model(tokens, past_key_values=cache, use_cache=True)
        tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
        yield int(tokens)


def seconds_per_token(generate: Callable[[], Iterator[int]]) -> float:
    tokens = generate()
    next(tokens)
    start = time.perf_counter()
    for _ in range(TOKENS):
        next(tokens)
    return (time.perf_counter() - start) / TOKENS


def reading(decoder: llama.Llama, model: Any, prompt: list[int], peer: LlamaCpp) -> None:
    """Times a long prompt, and finds each side's error over its second half."""
    rounds = [
        (
            best_time(lambda: next(decoder.generate(prompt))),
            peer.seconds_per_prompt_token(len(prompt)) * len(prompt),
        )
        for _ in range(ROUNDS)
    ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    report(f"a prompt of {len(prompt)} tokens, int4", ours, {"llama.cpp": theirs})

    half = slice(len(prompt) // 2, -1)
    exact = model(torch.tensor([prompt])).logits[0].numpy()
    error = llama.divergence(exact[half], decoder.logits(prompt)[half])
    their_error = peer.divergence(TEXT.read_text(), len(prompt))
    print(f"{'  its KL divergence from f32':46}{error:8.4f}{their_error:9.4f}")


def decoding(pool: tp.Pool, precision: str, scratch: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(llama.MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(llama.MODEL, dtype="float32")
    prompt = tokenizer(PROMPT)["input_ids"]
    decoder = llama.Llama(pool, model.config, model.named_parameters(), precision)
    ours = partial(decoder.generate, prompt)
    tokens = list(islice(ours(), TOKENS))
    texts = [tokenizer.decode(tokens)]
    if precision == "f32":
        theirs = partial(in_transformers, model, prompt)
        check("tilepool", tokens, list(islice(theirs(), TOKENS)), 0)
        name, peer = "transformers", partial(seconds_per_token, theirs)
    else:
        folder = Path(huggingface_hub.hf_hub_download(llama.MODEL, "config.json")).parent
        program = LlamaCpp(folder, scratch)
        texts.append(program.complete(PROMPT, TOKENS))
        name, peer = "llama.cpp", partial(program.seconds_per_token, len(prompt), TOKENS)
    if not all(text.startswith(SEQUEL) for text in texts):
        raise AssertionError(f"a model lost count: {texts}")

    rounds = []
    for _ in range(ROUNDS):
        settle()
        rounds.append((seconds_per_token(ours), peer()))
    our_seconds, peer_seconds = map(statistics.median, zip(*rounds, strict=True))
    report(f"a token of SmolLM2-135M, {precision}", our_seconds, {name: peer_seconds})
    if precision == "int4":
        reading(decoder, model, tokenizer(TEXT.read_text())["input_ids"][:LONG_PROMPT], program)


def classifying(pool: tp.Pool, batch: int) -> None:
    plain, last = (timm.create_model(resnet.MODEL, pretrained=True).eval() for _ in range(2))
    images = torch.randn(batch, 224, 224, 3, generator=torch.Generator().manual_seed(0))
    nchw = images.permute(0, 3, 1, 2)
    ours = partial(resnet.Network(pool, plain), images)
    peers: dict[str, Callable[[], Any]] = {
        "PyTorch": partial(plain, nchw.contiguous()),
        "PyTorch, channels last": partial(last.to(memory_format=torch.channels_last), nchw),
    }
    for peer in peers.values():
        check("tilepool", ours(), peer(), resnet.TOLERANCE)
    seconds = race({"tilepool": ours} | peers, turn=0.2)
    report(f"ResNet-18, batch {batch}", seconds.pop("tilepool"), seconds)


def run(only: str) -> None:
    print(f"{'models':46}{'ms':>8}{'peer ms':>9}{'ratio':>7}  best peer")
    with tp.connect() as pool, torch.inference_mode(), tempfile.TemporaryDirectory() as scratch:
        for precision in ("f32", "int4"):
            if only in f"SmolLM2 {precision}":
                decoding(pool, precision, Path(scratch))
        for batch in (1, 16):
            if only in f"ResNet-18 batch {batch}":
                classifying(pool, batch)
