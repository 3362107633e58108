load("//tools:layer.bzl", "layer")

layer(
    name = "kernel",
    used_by = [
        "//core/passes/...",
        "//core/plan",
        "//core/schedule/...",
    ],
    deps = [
        "//core/ir",
        "//core/ir/analysis",
    ],
)
