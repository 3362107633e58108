load("//tools:layer.bzl", "layer")

layer(
    name = "analysis",
    used_by = [
        "//core/formula",
        "//core/kernel",
        "//core/passes/...",
        "//core/plan",
        "//core/schedule/...",
        "//kernels/emit/...",
    ],
    deps = [
        "//core:serialiser",
        "//core/ir",
    ],
)
