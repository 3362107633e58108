"""Prints what the GPU simulator counts of our kernels, and what the assembler makes of them."""

from __future__ import annotations

import tilepool as tp
from tests.support import default_plans
from tests.support.assembly import Assembly
from tests.support.counts import (
    FUSED,
    STREAMING,
    bytes_used,
    counting,
    fused_loops,
    main_loops,
)


def print_assemblies(pool: tp.Pool, only: str) -> None:
    print(f"\n{'default plan, sm_90':40} registers  spilled  C75xx  softmax beside wgmma")
    attentions = {f"attention, {name}": work for name, work in default_plans.ATTENTIONS.items()}
    for name, work in (default_plans.PRODUCTS | attentions | default_plans.GRADIENTS).items():
        for source in work.sources(pool) if only in name else []:
            made = Assembly.of(source, "sm_90a")
            overlap = f" {made.overlapped_exponentials():21.0%}" if name in attentions else ""
            cells = f"{made.registers:9} {made.spilled_bytes:8} {len(made.warnings):6}"
            print(f"{name:40} {cells}{overlap}")
    print(f"\n{'int4, sm_90':40} machine instructions a weight")
    for name in default_plans.DECODINGS:
        if only in f"int4 {name}":
            print(f"{name:40} {default_plans.instructions_per_weight(pool, name):9.2f}")


def run(only: str) -> None:
    print(f"{'main loop, a step':30} instructions   MMAs  per MMA  conflicts")
    for architecture in ("sm_80", "sm_90"):
        with counting(architecture) as counter:
            for kind in ("matmul", *FUSED):
                if only not in (title := f"{architecture} {kind}"):
                    continue
                loops = fused_loops(counter, kind) if kind in FUSED else main_loops(counter)
                for name, loop in zip(("tilepool", "Triton"), loops, strict=True):
                    print(
                        f"{title + ', ' + name:30} {loop.instructions:12.0f} {loop.mmas:6.0f}"
                        f" {loop.per_mma:8.2f} {loop.conflicts:10.0f}"
                    )
    print(f"\n{'bytes used, sm_90':24} {'loads':>12} {'stores':>8}")
    with counting("sm_90") as counter:
        for name in STREAMING:
            if only in name:
                loads, stores = bytes_used(counter, name)
                print(f"{name:24} {loads:12.1%} {stores:8.1%}")
        print_assemblies(counter.pool, only)
