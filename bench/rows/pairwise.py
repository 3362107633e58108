"""Reductions over pairs of rows, whose scores are too many to store."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Array, Description
from ..peers import flat_index, keops
from .order import count_repeats
from .row import FEW_ROUNDS, Results, Row, shrunk

# How many pairs PyTorch takes at once. A block stays in a CPU's cache, or keeps a GPU busy.
BLOCK_PAIRS = {"cpu": 1 << 20, "cuda": 1 << 28}
GAMMA = 2.0  # Of the Gaussian kernel, exp(-gamma * distance ** 2).
SOFTENING = 0.01  # It is added to squared distances, so that no force is infinite.


def _block_rows(x: Tensor, others: Tensor) -> int:
    """How many rows of `x` to pair with all the others at once."""
    return max(BLOCK_PAIRS[x.device.type] // len(others), 1)


def _in_blocks(function: Callable[[Tensor], Tensor], x: Tensor, others: Tensor) -> Tensor:
    return torch.cat([function(block) for block in x.split(_block_rows(x, others))])


def _squared_distances(others: Tensor) -> Callable[[Tensor], Tensor]:
    """From any points to these. It is one product, whose factors have the norms appended."""
    norms = others.square().sum(1, keepdim=True)
    right = torch.cat([-2 * others, norms, torch.ones_like(norms)], 1).T

    def from_points(x: Tensor) -> Tensor:
        own = x.square().sum(1, keepdim=True)
        return torch.cat([x, torch.ones_like(own), own], 1) @ right

    return from_points


def _positive(length: int) -> Description:
    return Description((length,), values=lambda: np.random.default_rng(0).uniform(0.5, 2, length))


def _scaled(*shape: int, scale: float) -> Description:
    return Description(shape, values=lambda: np.random.default_rng(9).normal(0, scale, shape))


def attention_gradient(heads: int, tokens: int, depth: int, dtype: str = "f32") -> Row:
    def pytorch(q: Tensor, k: Tensor, v: Tensor, do: Tensor) -> Results:
        leaves = [x[None].detach().requires_grad_() for x in (q, k, v)]
        o = functional.scaled_dot_product_attention(*leaves, is_causal=True)
        return tuple(x[0] for x in (o.detach(), *torch.autograd.grad(o, leaves, do[None])))

    scale = depth**-0.5
    return Row(
        f"causal attention and gradient {dtype} {heads}x{tokens}x{depth}",
        f"""
        score = sum(q[h, i, d] * k[h, j, d], d) * {scale}
        o[h, i, e] = sum(softmax(score, j, where=j <= i) * v[h, j, e], j)
        lse[h, i]: f32 = logsumexp(score, j, where=j <= i)
        p = exp(score - lse[h, i])
        delta[h, i]: f32 = sum(do[h, i, e] * o[h, i, e], e)
        ds = p * (sum(do[h, i, e] * v[h, j, e], e) - delta[h, i]) * {scale}
        dq[h, i, d] = sum({dtype}(ds) * k[h, j, d], j, where=j <= i)
        dk[h, j, d] = sum({dtype}(ds) * q[h, i, d], i, where=j <= i)
        dv[h, j, e] = sum({dtype}(p) * do[h, i, e], i, where=j <= i)""",
        dict.fromkeys(["q", "k", "v", "do"], Description((heads, tokens, depth), dtype)),
        pytorch,
        {"f32": 2e-4, "bf16": 1e-1}[dtype],
        # The fewest that store no scores: two products forward and five back, on half the pairs.
        operations=7 * heads * tokens * tokens * depth,
        outputs=["o", "dq", "dk", "dv"],
        rounds=FEW_ROUNDS,
    )


def search(by_distance: bool, queries: int, vectors: int, depth: int, k: int) -> Row:
    def pytorch(q: Tensor, x: Tensor) -> Results:
        """The best of each block of vectors, and then the best of those."""
        step, scores, chosen = _block_rows(x, q), [], []
        for start in range(0, len(x), step):
            block = x[start : start + step]
            keys = _squared_distances(block)(q) if by_distance else q @ block.T
            best = keys.topk(min(k, len(block)), largest=not by_distance, sorted=False)
            scores.append(best.values)
            chosen.append(best.indices + start)
        best = torch.cat(scores, 1).topk(k, largest=not by_distance)
        return best.values, torch.cat(chosen, 1).gather(1, best.indices)

    def score(scores: Tensor, chosen: Tensor, q: Tensor, x: Tensor) -> Results:
        """Rounding may swap two vectors that are nearly as good, so their true scores count."""
        terms = (x[chosen] - q[:, None]).square() if by_distance else x[chosen] * q[:, None]
        return scores, terms.sum(2), count_repeats(chosen)

    order = "sum(q[i, d] * x[j, d], d), j, at=r, descending=True"
    if by_distance:
        order = "sum((q[i, d] - x[j, d]) ** 2, d), j, at=r"
    return Row(
        f"top-{k} by {'distance' if by_distance else 'inner product'} {queries}x{vectors}x{depth}",
        f"scores[i, r:{k}] = sort({order})\nchosen[i, r:{k}] = argsort({order})",
        dict(q=Description((queries, depth)), x=Description((vectors, depth))),
        pytorch,
        2e-6,
        operations=2 * queries * vectors * depth,
        outputs=["scores", "chosen"],
        allocating_libraries={"FAISS": partial(flat_index.search, k=k, by_distance=by_distance)},
        races_pytorch=False,
        rounds=FEW_ROUNDS,
        score=score,
    )


def gaussian_sums(points: int) -> Row:
    def pytorch(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
        squares = _squared_distances(y)
        return _in_blocks(lambda block: squares(block).mul_(-GAMMA).exp_() @ weight, x, y)

    cloud = Description((points, 3))
    return Row(
        f"Gaussian kernel sums {points}x3",
        f"total[i] = sum(exp(-{GAMMA} * sum((x[i, d] - y[j, d]) ** 2, d)) * weight[j], j)",
        dict(x=cloud, y=cloud, weight=_positive(points)),
        pytorch,
        1e-4,
        operations=12 * points**2,  # The exponential counts as one.
        allocating_libraries={"PyKeOps": partial(keops.gaussian_sums, gamma=GAMMA)},
        races_pytorch=False,
        rounds=FEW_ROUNDS,
    )


def forces(bodies: int) -> Row:
    def pytorch(x: Tensor, mass: Tensor) -> Tensor:
        squares = _squared_distances(x)
        moments = torch.cat([x * mass[:, None], mass[:, None]], 1)

        def on(block: Tensor) -> Tensor:
            totals = squares(block).add_(SOFTENING).rsqrt_().pow_(3) @ moments
            return totals[:, :-1] - block * totals[:, -1:]

        return _in_blocks(on, x, x)

    return Row(
        f"N-body forces {bodies}x3",
        f"inverse = rsqrt(sum((x[j, d] - x[i, d]) ** 2, d) + {SOFTENING})\n"
        "force[i, c] = sum((x[j, c] - x[i, c]) * mass[j] * inverse ** 3, j)",
        dict(x=Description((bodies, 3)), mass=_positive(bodies)),
        pytorch,
        3e-4,
        operations=19 * bodies**2,  # The inverse square root counts as one.
        allocating_libraries={"PyKeOps": partial(keops.forces, softening=SOFTENING)},
        races_pytorch=False,
        rounds=FEW_ROUNDS,
    )


def nearest_centres(points: int, centres: int, depth: int) -> Row:
    """Written with plain distances. The group "fused" has the form with a product and norms."""

    def pytorch(x: Tensor, centre: Tensor) -> Tensor:
        partial_squares = partial(torch.addmm, centre.square().sum(1), mat2=centre.T, alpha=-2)
        return _in_blocks(lambda block: partial_squares(block).min(1).indices, x, centre)

    def in_faiss(x: Array, centre: Array) -> Callable[[], Array]:
        call = flat_index.search(x, centre, k=1, by_distance=True)
        return lambda: call()[1][:, 0]

    return Row(
        f"nearest of {centres} centres by distance, {points}x{depth}",
        "y[i] = argmin(sum((x[i, d] - centre[c, d]) ** 2, d), c)",
        dict(x=Description((points, depth)), centre=Description((centres, depth))),
        pytorch,
        2e-6,
        operations=2 * points * centres * depth,
        allocating_libraries={"FAISS": in_faiss},
        # Rounding may choose either of two that are nearly as near.
        score=lambda y, x, centre: (x - centre[y]).square().sum(1),
    )


def language_model_loss(tokens: int, words: int, depth: int) -> Row:
    def pytorch(x: Tensor, w: Tensor, target: Tensor) -> Results:
        """It stores the logits, and so computes them only once."""
        x, w = (each.detach().requires_grad_() for each in (x, w))
        loss = functional.cross_entropy(x @ w.T, target)
        return loss.detach(), *torch.autograd.grad(loss, (x, w))

    def targets() -> Array:
        return np.random.default_rng(0).integers(0, words, tokens)

    return Row(
        f"loss and gradient f32 {tokens}x{words}x{depth}",
        """
        logit = sum(x[t, d] * w[v, d], d)
        lse[t] = logsumexp(logit, v)
        loss = mean(lse[t] - sum(x[t, d] * w[target[t], d], d), t)
        error = (exp(logit - lse[t]) - (v == target[t])) / size(t)
        dx[t, d] = sum(error * w[v, d], v)
        dw[v, d] = sum(error * x[t, d], t)""",
        dict(
            x=Description((tokens, depth)),
            w=_scaled(words, depth, scale=depth**-0.5),
            target=Description((tokens,), "i64", targets),
        ),
        pytorch,
        1e-4,
        operations=6 * tokens * words * depth,
        outputs=["loss", "dx", "dw"],
        rounds=FEW_ROUNDS,
    )


def rows(divisor: int) -> Iterator[Row]:
    heads, tokens = shrunk(divisor, 8, 4096)
    yield attention_gradient(heads, tokens, 64)
    queries, vectors = shrunk(divisor, 1000, 1_000_000)
    for by_distance in (False, True):
        yield search(by_distance, queries, vectors, 128, min(10, vectors))
    yield gaussian_sums(*shrunk(divisor, 50_000))
    yield forces(*shrunk(divisor, 50_000))
    points, centres = shrunk(divisor, 65536, 1024)
    yield nearest_centres(points, centres, 64)
    tokens, words = shrunk(divisor, 1024, 32000)
    yield language_model_loss(tokens, words, 256)
