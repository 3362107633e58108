load("//tools:layer.bzl", "layer")

layer(
    name = "support",
    used_by = [
        "//core/passes/...",
        "//core/plan",
    ],
    deps = [
        "//core:status",
        "//core/ir",
        "//core/ir/analysis",
    ],
)
