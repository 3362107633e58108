"""Common programs written one operation to a statement, as a front end would print them.

Each is beside the form that someone would fuse by hand. Run this to compare their plans.
"""

from __future__ import annotations

from typing import NamedTuple

import tilepool as tp


class Program(NamedTuple):
    by_operation: str
    by_hand: str
    inputs: dict[str, str]  # Each one's axes.


ATTENTION = Program(
    """
    dots[h, i, j] = sum(q[h, i, d] * k[h, j, d], d)
    scaled[h, i, j] = dots[h, i, j] * 0.125
    masked[h, i, j] = where(j <= i, scaled[h, i, j], -inf)
    most[h, i] = max(masked[h, i, j], j)
    weight[h, i, j] = exp(masked[h, i, j] - most[h, i])
    total[h, i] = sum(weight[h, i, j], j)
    share[h, i, j] = weight[h, i, j] / total[h, i]
    y[h, i, e] = sum(share[h, i, j] * v[h, j, e], j)
    """,
    """
    score = sum(q[h, i, d] * k[h, j, d], d) * 0.125
    y[h, i, e] = sum(softmax(score, j, where=j <= i) * v[h, j, e], j)
    """,
    dict(q="hid", k="hid", v="hid"),
)
NORM = Program(
    """
    centre[i] = mean(x[i, d], d)
    centred[i, d] = x[i, d] - centre[i]
    square[i, d] = centred[i, d] ** 2
    variance[i] = mean(square[i, d], d)
    safe[i] = variance[i] + 1e-5
    scale[i] = rsqrt(safe[i])
    unit[i, d] = centred[i, d] * scale[i]
    weighted[i, d] = unit[i, d] * weight[d]
    y[i, d] = weighted[i, d] + bias[d]
    """,
    """
    centred = x[i, d] - mean(x[i, d], d)
    y[i, d] = centred * rsqrt(mean(centred ** 2, d) + 1e-5) * weight[d] + bias[d]
    """,
    dict(x="id", weight="d", bias="d"),
)
GATED_MLP = Program(
    """
    gate_t[d, c] = gate[c, d]
    g[i, c] = sum(x[i, d] * gate_t[d, c], d)
    active[i, c] = silu(g[i, c])
    up_t[d, c] = up[c, d]
    u[i, c] = sum(x[i, d] * up_t[d, c], d)
    hidden[i, c] = active[i, c] * u[i, c]
    down_t[c, d] = down[d, c]
    out[i, d] = sum(hidden[i, c] * down_t[c, d], c)
    y[i, d] = x[i, d] + out[i, d]
    """,
    """
    hidden[i, c] = silu(sum(x[i, d] * gate[c, d], d)) * sum(x[i, d] * up[c, d], d)
    y[i, d] = x[i, d] + sum(hidden[i, c] * down[d, c], c)
    """,
    dict(x="id", gate="cd", up="cd", down="dc"),
)
NEAREST_CENTRE = Program(
    """
    difference[i, c, d] = x[i, d] - centres[c, d]
    square[i, c, d] = difference[i, c, d] ** 2
    distance[i, c] = sum(square[i, c, d], d)
    y[i] = argmin(distance[i, c], c)
    """,
    "y[i] = argmin(sum((x[i, d] - centres[c, d]) ** 2, d), c)",
    dict(x="id", centres="cd"),
)
LOSS = Program(
    """
    labels[i:size(x, 0)] = i * 7 % size(words, 0)
    logits[i, c] = sum(x[i, d] * words[c, d], d)
    most[i] = max(logits[i, c], c)
    shifted[i, c] = logits[i, c] - most[i]
    weight[i, c] = exp(shifted[i, c])
    total[i] = sum(weight[i, c], c)
    log_total[i] = log(total[i])
    log_share[i, c] = shifted[i, c] - log_total[i]
    chosen[i] = log_share[i, labels[i]]
    loss[i] = -chosen[i]
    y[()] = mean(loss[i], i)
    """,
    """
    logit = sum(x[i, d] * words[c, d], d)
    chosen = sum(x[i, d] * words[i * 7 % size(words, 0), d], d)
    y[()] = mean(logsumexp(logit, c) - chosen, i)
    """,
    dict(x="id", words="cd"),
)
PROGRAMS = {
    "attention": ATTENTION,
    "norm": NORM,
    "gated MLP": GATED_MLP,
    "nearest centre": NEAREST_CENTRE,
    "loss": LOSS,
}

# In the place of examples/llama.py's LAYER, with the operations of transformers' LlamaDecoderLayer.
_NORM = """
    wide_@{n}[t, k]: f32 = $in[t, k]
    square_@{n}[t, k] = wide_@{n}[t, k] ** 2
    variance_@{n}[t] = mean(square_@{n}[t, k], k)
    safe_@{n}[t] = variance_@{n}[t] + {epsilon}
    scale_@{n}[t] = rsqrt(safe_@{n}[t])
    unit_@{n}[t, k] = wide_@{n}[t, k] * scale_@{n}[t]
    @{n}[t, k]: {dtype} = unit_@{n}[t, k] * $weight{n}[k]
"""
_PROJECTION = """
    @{n}[t, o] = sum(a{n}[t, k] * @_proj{n}[o, k], k)
    split_@{n}[t, $h, d] = @{n}[t, $h * {dim} + d]
    heads_@{n}[$h, t, d] = split_@{n}[t, $h, d]
"""
_ROTATION = """
    low_@{n}[$h, t, d:{half}] = heads_@{n}[$h, t, d]
    high_@{n}[$h, t, d:{half}] = heads_@{n}[$h, t, {half} + d]
    swapped_@{n}[$h, t, d:{dim}] = where(
        d < {half}, pad(high_@{n}[$h, t, d]), pad(low_@{n}[$h, t, d - {half}]))
    along_@{n}[$h, t, d] = heads_@{n}[$h, t, d] * cosine[t, d]
    across_@{n}[$h, t, d] = swapped_@{n}[$h, t, d] * sine[t, d]
    rotated_@{n}[$h, t, d]: {dtype} = along_@{n}[$h, t, d] + across_@{n}[$h, t, d]
"""
_ATTENTION = """
    keys{n}[page, g, slot, d] = rotated_k{n}[g, t, d]
    values{n}[page, g, slot, d] = heads_v{n}[g, t, d]
    all_keys{n}[g, j, d] = pad(keys{n}[table[j // {page}], g, j % {page}, d])
    all_values{n}[g, j, e] = pad(values{n}[table[j // {page}], g, j % {page}, e])
    key{n}[h, j, d] = all_keys{n}[h // {sharing}, j, d]
    value{n}[h, j, e] = all_values{n}[h // {sharing}, j, e]
    key_t{n}[h, d, j] = key{n}[h, j, d]
    dots{n}[h, t, j]: f32 = sum(rotated_q{n}[h, t, d] * key_t{n}[h, d, j], d)
    scaled{n}[h, t, j] = dots{n}[h, t, j] * {scale}
    hides{n}[t, j] = j > position
    masked{n}[h, t, j] = where(hides{n}[t, j], -inf, scaled{n}[h, t, j])
    share{n}[h, t, j] = softmax(masked{n}[h, t, j], j)
    narrow{n}[h, t, j]: {dtype} = share{n}[h, t, j]
    heads{n}[h, t, e] = sum(narrow{n}[h, t, j] * value{n}[h, j, e], j)
    by_token{n}[t, h, e] = heads{n}[h, t, e]
    joined{n}[t, k:size(heads{n}, 0) * {dim}] = by_token{n}[t, k // {dim}, k % {dim}]
    attended{n}[t, o] = sum(joined{n}[t, k] * o_proj{n}[o, k], k)
    y{n}[t, o] = x{n}[t, o] + attended{n}[t, o]
"""
_MLP = """
    gate{n}[t, o] = sum(b{n}[t, k] * gate_proj{n}[o, k], k)
    active{n}[t, o] = silu(gate{n}[t, o])
    up{n}[t, o] = sum(b{n}[t, k] * up_proj{n}[o, k], k)
    hidden{n}[t, o] = active{n}[t, o] * up{n}[t, o]
    down{n}[t, o] = sum(hidden{n}[t, k] * down_proj{n}[o, k], k)
    x{next}[t, o] = y{n}[t, o] + down{n}[t, o]
"""


def _norm(name: str, source: str, weight: str) -> str:
    return _NORM.replace("@", name).replace("$in", source).replace("$weight", weight)


def _heads(text: str, name: str) -> str:
    return text.replace("@", name).replace("$h", "h" if name == "q" else "g")


LLAMA_LAYER = "".join(
    [
        _norm("a", "x{n}", "input_layernorm"),
        *(_heads(_PROJECTION, name) for name in "qkv"),
        *(_heads(_ROTATION, name) for name in "qk"),
        _ATTENTION,
        _norm("b", "y{n}", "post_attention_layernorm"),
        _MLP,
    ]
)


def main() -> None:
    extents = dict(h=8, i=4096, c=8192, d=64)
    with tp.connect() as pool:
        for name, program in PROGRAMS.items():
            inputs = {
                key: pool.uniform([extents[axis] for axis in axes], seed, -1, 1)
                for seed, (key, axes) in enumerate(program.inputs.items())
            }
            for form, formula in (
                ("by operation", program.by_operation),
                ("by hand", program.by_hand),
            ):
                print(f"{name}, {form}:\n{pool.profile(formula, inputs)}\n")


if __name__ == "__main__":
    main()
