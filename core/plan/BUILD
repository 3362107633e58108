load("//tools:layer.bzl", "layer")

layer(
    name = "plan",
    used_by = [
        "//kernels/emit",
        "//server/...",
        "//tests/...",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/formula",
        "//core/passes",
        "//core/passes/rewrite",
        "//core/schedule/cpu",
        "//core/schedule/cuda",
    ],
)
