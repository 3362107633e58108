load("//tools:layer.bzl", "layer")

layer(
    name = "rewrite",
    used_by = [
        "//core/passes/...",
        "//core/plan",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/ir",
        "//core/ir/analysis",
    ],
)
