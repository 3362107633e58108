"""The calibration kernels' source. Only generate.py imports this, since it needs Triton."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def floats(x_pointer, y_pointer, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    x = tl.load(x_pointer + i, inside)
    y = tl.load(y_pointer + i, inside).to(tl.float32)
    tl.store(out + i, tl.exp(x) * y + tl.sqrt(tl.abs(x)), inside)
    tl.store(out + n + i, tl.log(tl.abs(y) + 1) / (2 + tl.sin(x)), inside)
    tl.store(out + 2 * n + i, tl.where(x > y, tl.floor(x), libdevice.tanh(y)), inside)
    tl.store(out + 3 * n + i, tl.maximum(x, y).to(tl.float16).to(tl.float32), inside)


@triton.jit
def integers(x_pointer, y_pointer, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    x = tl.load(x_pointer + i, inside)
    y = tl.load(y_pointer + i, inside, other=1).to(tl.int32)
    tl.store(out + i, x // y * 1000 + x % y, inside)
    tl.store(out + n + i, (x >> (y & 31)) ^ (x << 3) | tl.minimum(x, y), inside)
    tl.store(out + 2 * n + i, (x.to(tl.int64) * x // 7 >> 20).to(tl.int32), inside)
    tl.store(out + 3 * n + i, libdevice.popc(x) + libdevice.clz(y) + x.to(tl.int8), inside)


@triton.jit
def softmax(x_pointer, out, best, n, BLOCK: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_pointer + row * n + i, i < n, other=-float("inf"))
    weights = tl.exp(x - tl.max(x))
    tl.store(out + row * n + i, weights / tl.sum(weights), i < n)
    tl.store(best + row, tl.argmax(x, 0))


@triton.jit
def scan(x_pointer, out, counts, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_pointer + i)
    tl.store(out + i, tl.cumsum(x))
    tl.atomic_add(counts + (x & 15), 1)


@triton.jit
def transpose(x_pointer, out, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    tl.store(out + at, tl.load(x_pointer + at).T)


@triton.jit
def narrow(x_pointer, brain, e4m3, e5m2, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_pointer + i)
    tl.store(brain + i, x.to(tl.bfloat16).to(tl.float32))
    tl.store(e4m3 + i, x.to(tl.float8e4nv).to(tl.float32))
    tl.store(e5m2 + i, x.to(tl.float8e5).to(tl.float32))


@triton.jit
def matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
):
    """Rows and columns past the end wrap around, so only K and the result need masks."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    i = tl.max_contiguous(tl.multiple_of(rows % m, BM), BM)[:, None]
    j = tl.max_contiguous(tl.multiple_of(columns % n, BN), BN)[None, :]
    depth = tl.arange(0, BK)
    a += depth[None, :] * m + i if A_TRANSPOSED else i * k + depth[None, :]
    b += j * k + depth[:, None] if B_TRANSPOSED else depth[:, None] * n + j
    total = tl.zeros((BM, BN), tl.int32 if c.dtype.element_ty == tl.int32 else tl.float32)
    for step in range(tl.cdiv(k, BK)):
        left = tl.load(a, depth[None, :] < k - step * BK, other=0.0)
        right = tl.load(b, depth[:, None] < k - step * BK, other=0.0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
        a += BK * m if A_TRANSPOSED else BK
        b += BK if B_TRANSPOSED else BK * n
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), inside)


@triton.jit
def tma_matmul(a, b, c, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(k, BK)):
        total = tl.dot(a.load([row, step * BK]), b.load([step * BK, column]), total)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def chained_matmul(a, b, c, out, SIDE: tl.constexpr):
    """The second product takes its left operand from registers."""
    at = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    first = tl.dot(tl.load(a + at), tl.load(b + at)).to(tl.float16)
    tl.store(out + at, tl.dot(first, tl.load(c + at)))


@triton.jit
def tma_load(source, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """TMA swizzles, and ordinary loads undo it. The box overhangs the tensor."""
    at = tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    tl.store(out + at, source.load([-3, 8]))


@triton.jit
def scaled_matmul(
    a, a_scales, b, b_scales, out, SIDE: tl.constexpr, K: tl.constexpr, GROUP: tl.constexpr
):
    rows = tl.arange(0, SIDE)[:, None]
    codes = rows * (K // 2) + tl.arange(0, K // 2)[None, :]
    scales = rows * (K // GROUP) + tl.arange(0, K // GROUP)[None, :]
    left, left_scales = tl.load(a + codes), tl.load(a_scales + scales)
    product = tl.dot_scaled(
        left, left_scales, "e2m1", tl.load(b + codes).T, tl.load(b_scales + scales), "e2m1"
    )
    tl.store(out + rows * SIDE + rows.T, product)
