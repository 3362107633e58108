"""Finds the paragraphs that are nearest in meaning to each query, by an exact search of them all.

./dev python --peers examples/search.py [--query TEXT]... [--top K] [FILE_OR_FOLDER]...

The default corpus is this project's docs. transformers makes the embeddings, tilepool holds and
searches them, and NumPy checks what it finds.
"""

from __future__ import annotations

import argparse
import re
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from tqdm import tqdm

import tilepool as tp

Array = NDArray[Any]

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DOCS = Path(__file__).resolve().parents[1] / "docs"
SUFFIXES = (".md", ".rst", ".txt")  # Of the files that are read from a folder.
QUERIES = [
    "What happens to my data if a request is cancelled halfway?",
    "How do I encrypt connections?",
    "Why do sums of many numbers stay accurate?",
]
LEAST_WORDS = 5  # Anything shorter is likely to be a heading.
MOST_TOKENS = 256  # The model reads this much of a paragraph.
BATCH = 32
TOLERANCE = 1e-5  # Of a cosine. Rounding may swap two paragraphs that are nearer than this.

# The vectors have length 1, so their product is a cosine. The server stores no cosines but the best
# `top` of each query, and one pass finds both those and their paragraphs.
SEARCH = """
    cosine = sum(queries[q, d] * corpus[j, d], d)
    scores[q, r:top] = sort(cosine, j, at=r, descending=True)
    nearest[q, r:top] = argsort(cosine, j, at=r, descending=True)
"""


@dataclass(frozen=True)
class Paragraph:
    path: Path
    line: int
    text: str


def text_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from sorted(f for f in path.rglob("*") if f.suffix in SUFFIXES and f.is_file())
        else:
            yield path


def paragraphs_of(path: Path) -> Iterator[Paragraph]:
    """Blank lines lie between them."""
    line = 1
    for piece in re.split(r"(\n\s*\n)", path.read_text(encoding="utf-8", errors="replace")):
        if len(words := piece.split()) >= LEAST_WORDS:
            yield Paragraph(path, line, " ".join(words))
        line += piece.count("\n")


class Embedder:
    """A text's embedding is the mean of its tokens' last states, scaled to length 1."""

    def __init__(self, name: str) -> None:
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self._model = transformers.AutoModel.from_pretrained(name, dtype="float32")

    def embed(self, texts: Sequence[str]) -> Array:
        vectors = np.empty((len(texts), self._model.config.hidden_size), np.float32)
        by_length = np.argsort([len(text) for text in texts])  # So that batches need few pads.
        for start in tqdm(range(0, len(texts), BATCH), "embedding", leave=False, disable=None):
            batch = by_length[start : start + BATCH]
            vectors[batch] = self._embed_batch([texts[i] for i in batch])
        return vectors

    def _embed_batch(self, texts: list[str]) -> Array:
        tokens = self._tokenizer(
            texts, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            states = self._model(**tokens).last_hidden_state
        totals = (states * tokens["attention_mask"][..., None]).sum(1)
        return np.asarray(torch.nn.functional.normalize(totals))


def agrees_with_numpy(query: Array, corpus: Array, scores: Array, nearest: Array) -> bool:
    """Whether the paragraphs are distinct, and have both the best cosines and the stated ones."""
    cosines = corpus @ query
    best = np.sort(cosines)[::-1][: len(nearest)]
    errors = np.abs([cosines[nearest] - best, scores - best])
    return len(set(nearest)) == len(nearest) and bool((errors <= TOLERANCE).all())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[DOCS], metavar="FILE_OR_FOLDER")
    parser.add_argument("--query", action="append", metavar="TEXT", help="may be repeated")
    parser.add_argument("--top", type=int, default=3, metavar="K", help="results for each query")
    parser.add_argument("--model", default=MODEL, help="on the Hugging Face Hub, or a folder")
    arguments = parser.parse_args()
    if arguments.top < 1:
        parser.error("--top must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        paragraphs = [each for path in text_files(arguments.paths) for each in paragraphs_of(path)]
    except OSError as error:
        sys.exit(f"cannot read the corpus: {error}")
    if not paragraphs:
        sys.exit(f"the corpus has no paragraph of {LEAST_WORDS} words or more")
    try:
        embedder = Embedder(arguments.model)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot load {arguments.model}: {error}")
    questions = arguments.query or QUERIES
    corpus, queries = embedder.embed([each.text for each in paragraphs]), embedder.embed(questions)

    with tp.connect() as pool:
        inputs = dict(corpus=pool.put(corpus), queries=queries, top=min(arguments.top, len(corpus)))
        pool.run(SEARCH, inputs, outputs=["scores", "nearest"])  # The first call may compile.
        began = time.perf_counter()
        found = pool.run(SEARCH, inputs, outputs=["scores", "nearest"])
        seconds = time.perf_counter() - began

    for question, query, scores, nearest in zip(
        questions, queries, found["scores"], found["nearest"], strict=True
    ):
        if not agrees_with_numpy(query, corpus, scores, nearest):
            sys.exit(f"MISMATCH: NumPy finds other paragraphs for {question!r}")
        print(f"\n{question}")
        for score, paragraph in zip(scores, (paragraphs[j] for j in nearest), strict=True):
            print(f"  {score:.3f}  {paragraph.path}:{paragraph.line}")
            print(f"         {textwrap.shorten(paragraph.text, 90, placeholder=' ...')}")
    print(f"\n{seconds * 1e3:.2f} ms to search {len(corpus)} paragraphs, and NumPy agrees")


if __name__ == "__main__":
    main()
