"""Unchanged PyTorch programs on the device "tilepool", beside the same on "cuda"."""

from __future__ import annotations

import copy
import importlib
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tests.support.pytorch import Transformer, next_token_loss

from .networks import ResNet
from .serving import Service
from .task import Task
from .timing import DEVICE, is_tiny, print_row, time_caller

CHECKED_STEPS = 3  # The first compiles.
TOLERANCE = 0.03


class Work(NamedTuple):
    name: str
    model: Any
    batch: Tensor
    loss_of: Callable[[Any, Tensor], Tensor]
    trains: bool = True


def image_loss(model: Any, images: Tensor) -> Tensor:
    labels = torch.arange(len(images), device=images.device)
    return torch.nn.functional.cross_entropy(model(images), labels)


def works(tiny: bool) -> list[Work]:
    torch.manual_seed(0)
    text = Transformer(width=64) if tiny else Transformer(8192, 1024, 8, layers=4)
    ids = torch.randint(64, (2, 33) if tiny else (8, 1025))
    images = torch.randn((4, 3, 32, 32) if tiny else (64, 3, 224, 224))
    resnet = ResNet([8, 8, 16, 16] if tiny else [64, 128, 256, 512], classes=100)
    return [
        Work("transformer, training", text, ids, next_token_loss),
        Work("transformer, inference", text, ids, next_token_loss, trains=False),
        Work("ResNet, inference", resnet, images, image_loss, trains=False),
    ]


def measure(work: Work, device: str, is_compiled: bool, tiny: bool) -> tuple[list[float], float]:
    """The first losses, and the seconds of a step in bf16 autocast, until its loss is read."""
    model, batch = copy.deepcopy(work.model).to(device).train(work.trains), work.batch.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    loss_of = torch.compile(work.loss_of, backend="tilepool") if is_compiled else work.loss_of

    def step() -> float:
        with torch.autocast(device, torch.bfloat16), torch.set_grad_enabled(work.trains):
            loss = loss_of(model, batch)
        if work.trains:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return float(loss.item())

    losses = [step() for _ in range(CHECKED_STEPS)]
    return losses, statistics.median(time_caller(step) for _ in range(1 if tiny else 9))


def run(task: Task) -> None:
    tiny = is_tiny(task)
    chosen = works(tiny)
    task.expect(2 * len(chosen))
    # PyTorch has one accelerator at a time, so CUDA goes before the import.
    peers = [measure(work, DEVICE, False, tiny) for work in chosen]
    device = importlib.import_module("tilepool.torch")
    service = Service(GPUSIM_GLOBAL_RACES="1")  # An embedding's gradient adds with atomics.
    print(
        f"Times are of a step in bf16 autocast, as the caller waits. PyTorch is eager, on {DEVICE}."
    )
    print_row("", "us", "PyTorch us", "ratio", "")
    for is_compiled in (False, True):
        for work, (wanted, peer_seconds) in zip(chosen, peers, strict=True):
            name = f"{work.name}, {'compiled' if is_compiled else 'eager'}"
            try:
                device.use(service.pool)
                losses, seconds = measure(work, "tilepool", is_compiled, tiny)
            except RuntimeError as error:
                print(f"{name:<44}FAILED: {error}"[:600])
                task.note(name, False)
                service.recover()
                continue
            is_right = all(abs(a - b) <= TOLERANCE * b for a, b in zip(losses, wanted, strict=True))
            task.note(name, is_right)
            times = (f"{each * 1e6:.0f}" for each in (seconds, peer_seconds))
            verdict = "right" if is_right else f"FAILED: the losses are {losses}, not {wanted}"
            print_row(name, *times, f"{peer_seconds / seconds:.2f}", verdict)
    service.stop()
