"""Prints what the GPU simulator counts of our kernels, beside Triton's for the same tile."""

from __future__ import annotations

from tests.support.counts import (
    FUSED,
    STREAMING,
    bytes_used,
    counting,
    fused_loops,
    main_loops,
)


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
