"""The real models that the PyTorch device is timed and tried on, and their inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

Batch = dict[str, Tensor]
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Work(NamedTuple):
    name: str
    load: Callable[[], Any]
    batch: Callable[[], Batch]
    result: str  # The field of the model's output. For "loss", the work is a training step.


def _loader(kind: str, name: str, **options: Any) -> Callable[[], Any]:
    def load() -> Any:
        torch.manual_seed(0)  # A new head has random weights.
        return getattr(transformers, kind).from_pretrained(name, dtype=torch.float32, **options)

    return load


def tokens(rows: int, length: int) -> Batch:
    """The rows have different lengths, as real batches do."""
    ids = torch.randint(1000, 20000, (rows, length))
    lengths = torch.randint(length // 2, length + 1, (rows, 1))
    return dict(input_ids=ids, attention_mask=(torch.arange(length) < lengths).long())


def _images(count: int) -> Batch:
    return dict(pixel_values=torch.randn(count, 3, 224, 224))


def labelled(batch: Batch, classes: int) -> Batch:
    return batch | dict(labels=torch.randint(classes, (len(next(iter(batch.values()))),)))


def _speech(count: int) -> Batch:
    prompt = torch.randint(1000, 20000, (count, 32))
    return dict(input_features=torch.randn(count, 80, 3000), decoder_input_ids=prompt)


def _text(rows: int, length: int) -> Batch:
    ids = torch.randint(1000, 20000, (rows, length))
    return dict(input_ids=ids, labels=ids)


load_language_model = _loader("AutoModelForCausalLM", LANGUAGE_MODEL)
_resnet = _loader("AutoModelForImageClassification", "microsoft/resnet-50")
load_distilbert = _loader(
    "AutoModelForSequenceClassification", "distilbert/distilbert-base-uncased"
)

WORKS = [
    Work(
        "MiniLM, 32 x 128 tokens",
        _loader("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
        lambda: tokens(32, 128),
        "last_hidden_state",
    ),
    Work(
        "whisper-tiny, 2 clips",
        _loader("WhisperForConditionalGeneration", "openai/whisper-tiny"),
        lambda: _speech(2),
        "logits",
    ),
    Work(
        "ViT-B/16, 4 images",
        _loader("AutoModelForImageClassification", "google/vit-base-patch16-224"),
        lambda: _images(4),
        "logits",
    ),
    Work("ResNet-50, 8 images", _resnet, lambda: _images(8), "logits"),
    Work(
        "training DistilBERT, 8 x 128 tokens",
        load_distilbert,
        lambda: labelled(tokens(8, 128), 2),
        "loss",
    ),
    Work(
        "training SmolLM2-135M, 2 x 128 tokens", load_language_model, lambda: _text(2, 128), "loss"
    ),
    Work("training ResNet-50, 8 images", _resnet, lambda: labelled(_images(8), 1000), "loss"),
]
