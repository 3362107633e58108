"""The examples' transformer and ResNet, small and with random weights, against PyTorch in f64.

Their times are whole calls by the caller's clock, so they include requests and launches.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import tilepool as tp
from bench.contest import count_wrong
from examples.llama import PAGE, Llama
from examples.resnet import Network

from .networks import Decoder, ResNet
from .serving import Service
from .task import Task
from .timing import DEVICE, is_tiny, print_row, race, time_caller

SECONDS_PER_RUN = 120  # The first compiles all of a model's kernels.
DECODED_TOKENS = 3  # The last of them starts a page.


@dataclass(frozen=True)
class Trial:
    got: Tensor
    want: Tensor
    ours: Callable[[], object]  # These two are timed.
    peer: Callable[[], object]


def transformer(precision: str, pool: tp.Pool, tiny: bool, times_a_token: bool = False) -> Trial:
    """The logits after a prompt, and then after single tokens, which read the paged cache."""
    decoder = Decoder(1, 2, 1, 32, words=100) if tiny else Decoder(4, 8, 2, 64, words=4096)
    pages = 4 if tiny else 20
    dtype = torch.float32 if precision == "f32" else torch.bfloat16
    weights = {name: weight.to(dtype) for name, weight in decoder.random_weights().items()}
    tokens = torch.randint(decoder.words, ((pages - 1) * PAGE + 1,))
    prompt = len(tokens) - DECODED_TOKENS

    llama = Llama(pool, decoder, weights.items(), precision, pages)
    table = torch.randperm(pages).numpy().astype(np.int32)

    def step(start: int, end: int) -> Tensor:
        options: dict[str, Any] = dict(outputs=["logits"], timeout=SECONDS_PER_RUN)
        return torch.tensor(
            llama.step(tokens[start:end].tolist(), start, table, **options)["logits"]
        )

    ends = range(prompt, len(tokens) + 1)
    got = [step(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    theirs = {name: weight.to(DEVICE) for name, weight in weights.items()}
    wide = {name: weight.double() for name, weight in theirs.items()}
    want = [decoder.logits(wide, tokens[:end].to(DEVICE)).cpu() for end in ends]
    start, end = (prompt, prompt + 1) if times_a_token else (0, prompt)
    return Trial(
        torch.stack(got),
        torch.stack(want),
        partial(step, start, end),
        lambda: decoder.logits(theirs, tokens[start:end].to(DEVICE)).cpu(),
    )


def token(precision: str, pool: tp.Pool, tiny: bool) -> Trial:
    """Its time is mostly that of launching kernels. PyTorch's token has no earlier ones to see."""
    return transformer(precision, pool, tiny, times_a_token=True)


def resnet(precision: str, pool: tp.Pool, tiny: bool) -> Trial:
    model = ResNet([8, 16, 32, 64] if tiny else [64, 128, 256, 512], classes=100).eval()
    images = torch.randn((2, 40, 36, 3) if tiny else (16, 112, 112, 3))
    ours = partial(
        Network(pool, model), pool.put(images), tf32=precision == "tf32", timeout=SECONDS_PER_RUN
    )
    nchw = images.to(DEVICE).permute(0, 3, 1, 2)
    want = copy.deepcopy(model).to(DEVICE, torch.float64)(nchw.double()).cpu()
    theirs = model.to(DEVICE, memory_format=torch.channels_last)
    return Trial(torch.tensor(ours()), want, ours, lambda: theirs(nchw).cpu())


# Each model, its precision, and its tolerance.
MODELS: list[tuple[Callable[[str, tp.Pool, bool], Trial], str, float]] = [
    (transformer, "bf16", 1e-1),
    (token, "bf16", 1e-1),
    (resnet, "tf32", 3e-2),
    (transformer, "f32", 1e-4),
    (resnet, "f32", 1e-4),
]


def judge(task: Task, name: str, trial: Trial, tolerance: float) -> None:
    wrong = count_wrong(trial.got, trial.want, tolerance)
    task.note(name, wrong == 0)
    error = (trial.got - trial.want).norm() / trial.want.norm()
    calls = {"ours": trial.ours, "peer": trial.peer}
    times = race(task, {side: partial(time_caller, call) for side, call in calls.items()})
    cells = [f"{times[side] * 1e6:.0f}" for side in calls]
    verdict = f"FAILED: {wrong} of {trial.want.numel()} logits are wrong" if wrong else "right"
    print_row(name, f"{error:.1e}", *cells, f"{times['peer'] / times['ours']:.2f}", verdict)


def run(task: Task) -> None:
    torch.set_grad_enabled(False)
    task.expect(len(MODELS))
    print("Times are of a prompt, a token or a batch, as the caller waits. PyTorch is eager.")
    print_row("", "error", "us", "PyTorch us", "ratio", "")
    service = Service()
    for model, precision, tolerance in MODELS:
        name = f"{model.__name__} {precision}"
        torch.manual_seed(0)
        torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        torch.backends.cudnn.allow_tf32 = precision == "tf32"
        try:
            judge(task, name, model(precision, service.pool, is_tiny(task)), tolerance)
        except (tp.Error, RuntimeError) as error:
            print(f"{name:<44}FAILED: {error}"[:600])
            task.note(name, False)
            service.recover()
    service.stop()
