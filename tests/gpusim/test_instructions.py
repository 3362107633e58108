"""Single instructions, against references in Python, on edge cases and random bits."""

import itertools
import math
import re
from fractions import Fraction

import ml_dtypes
import numpy as np

from .nvrtc import compile_ptx

EDGES = [0, 1, 7, 31, 32, 33, 64, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]
FLOAT_EDGES = [0, -0.0, 1, -1.5, 2.5, 448, 465, 65520, 3e9, -1e20, 1e-7, 1e-40, np.inf, np.nan]
BRAIN, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def signed(value, bits=32):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def quotient(a, b):
    return int(Fraction(a, b)) if b else -1


def field(value, start, length):
    """bfe.s32."""
    return signed(signed(value) >> start % 256, length % 256) if length % 256 else 0


def insert(a, b, c):
    mask = 0x3F << c % 256
    return b & ~mask | a << c % 256 & mask


def permute(a, b, c):
    chosen = [((b << 32 | a) >> 8 * (c >> 4 * i & 7) & 255, c >> 4 * i & 8) for i in range(4)]
    return sum((byte // 128 * 255 if s else byte) << 8 * i for i, (byte, s) in enumerate(chosen))


def code(value, dtype=np.float32, finite=False):
    """The bits of the nearest value, with the NaN that a card makes."""
    size = np.dtype(dtype).itemsize
    if math.isnan(value):
        return 2 ** (8 * size - 1) - 1
    limit = float(ml_dtypes.finfo(dtype).max) if finite else np.inf
    return int(np.array(np.clip(value, -limit, limit)).astype(dtype).view(f"u{size}"))


def value_of(bits, dtype):
    size = np.dtype(dtype).itemsize
    return float(np.array(bits % 256**size, f"u{size}").view(dtype))


def directed(exact, toward, dtype=np.float32):
    """Rounds an integer or a Fraction toward an infinity or zero."""
    near = dtype(float(exact))
    beyond = not np.isfinite(near) or (Fraction(float(near)) - exact) * (toward or -exact) < 0
    return code(np.nextafter(near, dtype(toward and toward * np.inf)) if beyond else near, dtype)


def fused(a, b, c, toward):
    exact = Fraction(a) * Fraction(b) + Fraction(c) if math.isfinite(a * b + c) else 0
    return directed(exact, toward) if exact else None


def clamp(value, low, high):
    return 0 if math.isnan(value) else int(min(max(value, low), high))


def flush(value):
    return math.copysign(0, value) if abs(value) < 2**-126 else value


# Registers: r is the result and a, b and c the sources, each followed by its width. A reference
# gets the sources cut to those widths, and gives None where the test does not care.
INTEGER = {
    "mul.hi.s32 r32, a32, b32": lambda a, b: signed(a) * signed(b) >> 32,
    "mul.hi.u64 r64, a64, b64": lambda a, b: a * b >> 64,
    "mul.hi.s64 r64, a64, b64": lambda a, b: signed(a, 64) * signed(b, 64) >> 64,
    "mul.wide.s16 r32, a16, b16": lambda a, b: signed(a, 16) * signed(b, 16),
    "mad.wide.s32 r64, a32, b32, c64": lambda a, b, c: signed(a) * signed(b) + c,
    "mad.hi.u32 r32, a32, b32, c32": lambda a, b, c: (a * b >> 32) + c,
    "div.s32 r32, a32, b32": lambda a, b: quotient(signed(a), signed(b)),
    "div.u64 r64, a64, b64": quotient,
    "rem.s16 r16, a16, b16": lambda a, b: (
        a - quotient(signed(a, 16), signed(b, 16)) * b if b else None
    ),
    "abs.s16 r16, a16": lambda a: abs(signed(a, 16)),
    "min.u16 r16, a16, b16": min,
    "max.s64 r64, a64, b64": lambda a, b: max(signed(a, 64), signed(b, 64)),
    "add.cc.u32 r32, a32, b32; addc.u32 r32, c32, 5": lambda a, b, c: c + 5 + (a + b >> 32),
    "sub.cc.u64 r64, a64, b64; subc.u64 r64, c64, 5": lambda a, b, c: c - 5 - (a < b),
    "mad.lo.cc.u32 r32, a32, b32, c32; madc.hi.u32 r32, a32, b32, 0": lambda a, b, c: (
        a * b + c >> 32
    ),
    "dp4a.u32.s32 r32, a32, b32, c32": lambda a, b, c: (
        c + sum((a >> s & 255) * signed(b >> s, 8) for s in range(0, 32, 8))
    ),
    "dp2a.lo.s32.u32 r32, a32, b32, c32": lambda a, b, c: (
        c + signed(a, 16) * (b & 255) + signed(a >> 16, 16) * (b >> 8 & 255)
    ),
    "dp2a.hi.u32.s32 r32, a32, b32, c32": lambda a, b, c: (
        c + (a & 65535) * signed(b >> 16, 8) + (a >> 16) * signed(b >> 24, 8)
    ),
    "shl.b16 r16, a16, b32": lambda a, b: a << min(b, 99),
    "shr.s16 r16, a16, b32": lambda a, b: signed(a, 16) >> b,
    "shr.u64 r64, a64, b32": lambda a, b: a >> b,
    "shf.l.wrap.b32 r32, a32, b32, c32": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "shf.r.clamp.b32 r32, a32, b32, c32": lambda a, b, c: (b << 32 | a) >> min(c, 32),
    "bfe.s32 r32, a32, b32, c32": field,
    "bfe.u64 r64, a64, b32, c32": lambda a, b, c: (a >> b % 256) % 2 ** (c % 256),
    "bfi.b32 r32, a32, b32, c32, 6": insert,
    "bfind.s32 r32, a32": lambda a: max(signed(a), ~signed(a)).bit_length() - 1,
    "bfind.shiftamt.u64 r32, a64": lambda a: 64 - a.bit_length() if a else -1,
    "clz.b64 r32, a64": lambda a: 64 - a.bit_length(),
    "popc.b64 r32, a64": int.bit_count,
    "brev.b32 r32, a32": lambda a: int(f"{a:032b}"[::-1], 2),
    "prmt.b32 r32, a32, b32, c32": permute,
    "lop3.b32 r32, a32, b32, c32, 0x1a": lambda a, b, c: (a & b | c) ^ a,
    "mov.b32 r32, {a16, b16}": lambda a, b: b << 16 | a,
    "mov.b64 {_, r32}, a64": lambda a: a >> 32,
    "slct.b32.s32 r32, a32, b32, c32": lambda a, b, c: a if signed(c) >= 0 else b,
    "set.hs.u32.u16 r32, a16, b16": lambda a, b: -(a >= b),
    "setp.ne.b32 q, c32, 0; setp.lt.and.s32 p|q, a32, b32, !q; selp.b32 r32, 1, 0, p; "
    "@q add.u32 r32, r32, 2": lambda a, b, c: 0 if c else 1 if signed(a) < signed(b) else 2,
    "cvt.s64.s8 r64, a32": lambda a: signed(a, 8),
    "cvt.u16.s32 r32, a32": lambda a: a % 2**16,
    "cvt.sat.s8.s32 r32, a32": lambda a: clamp(signed(a), -128, 127),
    "cvt.rp.f32.s64 r32, a64": lambda a: directed(signed(a, 64), 1),
    "cvt.rz.f64.u64 r64, a64": lambda a: directed(a, 0, np.float64),
    "cvt.rn.f16.s32 r16, a32": lambda a: code(signed(a), np.float16),
    "cvt.rn.f16x2.e4m3x2 r32, a16": lambda a: sum(
        code(value_of(a >> 8 * i, E4M3), np.float16) << 16 * i for i in range(2)
    ),
    "cvt.rn.f16x2.e5m2x2 r32, a16": lambda a: sum(
        code(value_of(a >> 8 * i, E5M2), np.float16) << 16 * i for i in range(2)
    ),
    "cvt.rn.bf16.f16 r16, a16": lambda a: code(value_of(a, np.float16), BRAIN),
    "mul.f16x2 r32, a32, b32": lambda a, b: sum(
        code(value_of(a >> s, np.float16) * value_of(b >> s, np.float16), np.float16) << s
        for s in (0, 16)
    ),
}

# These get single-precision numbers.
FLOATING = {
    "fma.rm.f32 r32, a32, b32, c32": lambda a, b, c: fused(a, b, c, -1),
    "fma.rz.f32 r32, a32, b32, c32": lambda a, b, c: fused(a, b, c, 0),
    "add.rp.f32 r32, a32, b32": lambda a, b: fused(a, 1, b, 1),
    "mul.ftz.f32 r32, a32, b32": lambda a, b: code(flush(flush(a) * flush(b))),
    "add.sat.f32 r32, a32, b32": lambda a, b: code(min(a + b, 1) if a + b > 0 else 0),
    "max.NaN.f32 r32, a32, b32": lambda a, b: code(np.maximum(a, b)) if a or b else None,
    "min.f32 r32, a32, b32": lambda a, b: code(np.fmin(a, b)) if a or b else code(a) | code(b),
    "set.ltu.f32.f32 r32, a32, b32": lambda a, b: code(float(not a >= b)),
    "setp.ne.ftz.f32 p, a32, b32; selp.b32 r32, 1, 0, p": lambda a, b: abs(flush(a) - flush(b)) > 0,
    "testp.finite.f32 p, a32; selp.b32 r32, 1, 0, p": math.isfinite,
    "cvt.sat.f32.f32 r32, a32": lambda a: code(min(a, 1) if a > 0 else 0),
    "cvt.rzi.s32.f32 r32, a32": lambda a: clamp(a, -(2**31), 2**31 - 1),
    "cvt.rni.u8.f32 r32, a32": lambda a: clamp(np.rint(a), 0, 255),
    "cvt.rpi.f32.f32 r32, a32": lambda a: code(np.ceil(a)),
    "cvt.rz.f16.f32 r16, a32": lambda a: (
        directed(Fraction(a), 0, np.float16) if 0 < abs(a) < np.inf else None
    ),
    "cvt.rn.f16x2.f32 r32, a32, b32": lambda a, b: code(a, np.float16) << 16 | code(b, np.float16),
    "cvt.rn.bf16x2.f32 r32, a32, b32": lambda a, b: code(a, BRAIN) << 16 | code(b, BRAIN),
    "cvt.rn.relu.bf16.f32 r16, a32": lambda a: 0 if a <= 0 else code(a, BRAIN),
    "cvt.rna.tf32.f32 r32, a32": lambda a: None if math.isnan(a) else code(a) + 0x1000 & ~0x1FFF,
    "cvt.rn.satfinite.e4m3x2.f32 r16, a32, b32": lambda a, b: (
        code(a, E4M3, True) << 8 | code(b, E4M3, True)
    ),
    "cvt.rn.satfinite.e5m2x2.f32 r16, a32, b32": lambda a, b: (
        code(a, E5M2, True) << 8 | code(b, E5M2, True)
    ),
}
INSTRUCTIONS = INTEGER | FLOATING


def widths(text):
    return {
        name: int(bits)
        for name, bits in sorted(re.findall(r"\b([rabc])(16|32|64)\b", text.replace(".b", ".")))
    }


def kernel(number, text):
    used = widths(text)
    body = (
        "".join(f".reg .b{bits} {name}{bits};" for name, bits in used.items()) + ".reg .pred p, q;"
    )
    for i, name in enumerate("abc"[: len(used) - 1]):
        body += f"ld.global.b{used[name]} {name}{used[name]}, [%0 + {8 * i}];"
    body += f"{text}; st.global.b{used['r']} [%0], r{used['r']};"
    return f"""extern "C" __global__ void test{number}(unsigned long long* rows) {{
        asm volatile("{{{body}}}" :: "l"(rows + 3 * (blockIdx.x * blockDim.x + threadIdx.x)));
    }}"""


def operands(floating, count):
    random = np.random.default_rng(0)
    edges = FLOAT_EDGES if floating else EDGES
    rows = [[*row, 0, 0][:3] for row in itertools.product(edges, repeat=count)]
    if not floating:
        return np.vstack([np.uint64(rows), random.integers(0, 2**64, (500, 3), np.uint64)])
    spread = random.normal(size=(500, 3)) * 10 ** random.uniform(-4, 4, (500, 3))
    return np.vstack([rows, spread]).astype(np.float32).view(np.uint32).astype(np.uint64)


def test_instructions_agree_with_their_references(simulate):
    device = simulate()
    ptx = compile_ptx("\n".join(itertools.starmap(kernel, enumerate(INSTRUCTIONS))))
    wrong = {}
    for number, (text, reference) in enumerate(INSTRUCTIONS.items()):
        *source_bits, result_bits = widths(text).values()
        rows = operands(text in FLOATING, len(source_bits))
        address = device.upload(np.resize(rows, (len(rows) + 31, 3)))
        device.launch(device.load(ptx, f"test{number}"), (-(-len(rows) // 27),), (27,), [address])
        results = device.download(address, rows.shape, np.uint64)[:, 0].tolist()
        for row, actual in zip(rows.tolist(), results, strict=True):
            sources = [value % 2**bits for value, bits in zip(row, source_bits, strict=False)]
            if text in FLOATING:
                sources = [value_of(value, np.float32) for value in sources]
            with np.errstate(all="ignore"):
                expected = reference(*sources)
            if expected is not None and (actual - expected) % 2**result_bits:
                wrong.setdefault(text, (sources, hex(actual % 2**result_bits), hex(expected)))
    assert not wrong
