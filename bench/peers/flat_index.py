"""FAISS's flat indexes, which search exactly."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ..arrays import Array


def search(
    queries: Array, vectors: Array, *, k: int, by_distance: bool
) -> Callable[[], tuple[Array, Array]]:
    """Builds the index. The call gives the scores of each query's best vectors, and their rows."""
    import faiss  # type: ignore[import-not-found]  # A GPU machine has the rows, but no FAISS.

    index = (faiss.IndexFlatL2 if by_distance else faiss.IndexFlatIP)(vectors.shape[1])
    index.add(vectors)
    if by_distance:
        index.sync_l2norms()  # Otherwise every search computes the vectors' norms anew.
    return partial(index.search, queries, k)
