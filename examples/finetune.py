"""Fine-tunes DistilBERT as a text classifier: ./dev python --peers examples/finetune.py [FILE]

It is an ordinary PyTorch program, but for one import and the device's name.
"""

from __future__ import annotations

import argparse
import csv
import itertools
import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers

import tilepool.torch  # noqa: F401

MODEL = "distilbert/distilbert-base-uncased"
Example = tuple[str, str]  # A text and its label.


def made_up_reviews() -> list[Example]:
    subjects = ["The film", "This novel", "Our dinner", "The hotel", "Last night's concert"]
    verbs = ["was", "turned out to be", "struck me as"]
    words = dict(
        good="wonderful delightful superb charming excellent lovely brilliant memorable",
        bad="dreadful tedious awful dull terrible clumsy dismal forgettable",
    )
    return [
        (f"{subject} {verb} {word}.", label)
        for label, listed in words.items()
        for subject, verb, word in itertools.product(subjects, verbs, listed.split())
    ]


def read(path: Path) -> list[Example]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        if not {"text", "label"} <= set(rows.fieldnames or ()):
            sys.exit(f"{path} needs a header with the columns text and label")
        return [(row["text"], row["label"]) for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="CSV with the columns text and label")
    parser.add_argument("--device", default="tilepool")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--save", type=Path, help="a folder for the tuned model")
    options = parser.parse_args()

    torch.manual_seed(0)
    examples = read(options.file) if options.file else made_up_reviews()
    labels = sorted({label for _, label in examples})
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        MODEL, id2label=dict(enumerate(labels))
    ).to(options.device)

    def collate(rows: list[Example]) -> Any:
        texts, names = zip(*rows, strict=True)
        batch = tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")
        batch["labels"] = torch.tensor([labels.index(name) for name in names])
        return batch.to(options.device)

    training, held_out = (
        torch.utils.data.DataLoader(part, batch_size=16, shuffle=True, collate_fn=collate)
        for part in torch.utils.data.random_split(examples, [0.8, 0.2])
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
    model.train()
    for epoch in range(options.epochs):
        for step, batch in enumerate(training):
            start = time.perf_counter()
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"{epoch}.{step:<4} loss {loss.item():.3f}  {time.perf_counter() - start:5.2f} s")

    model.eval()
    with torch.no_grad():
        right = torch.cat(
            [model(**batch).logits.argmax(1) == batch["labels"] for batch in held_out]
        )
    print(f"{(accuracy := right.float().mean().item()):.0%} of {len(right)} unseen texts are right")
    if options.save:
        model.save_pretrained(options.save)
        tokenizer.save_pretrained(options.save)
    return 0 if options.file or accuracy > 0.9 else 1


if __name__ == "__main__":
    sys.exit(main())
