"""The formula of attention, and inputs for it."""

from tests.support.basics import normal


def attention(score="dot / 8", where="True", key="k[h, j, d]", value="v[h, j, e]"):
    return f"""
        dot = sum(q[h, i, d] * {key}, d)
        o[h, i, e] = sum(softmax({score}, j, where={where}) * {value}, j)"""


def qkv(rows, keys, depth=24, width=40, dtype="f32", heads=2):
    return dict(
        q=normal(heads, rows, depth, dtype=dtype),
        k=normal(heads, keys, depth, dtype=dtype, seed=1),
        v=normal(heads, keys, width, dtype=dtype, seed=2),
    )
