load("//tools:layer.bzl", "layer")

layer(
    name = "order",
    used_by = [
        "//core/passes",
        "//core/plan",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/ir",
        "//core/ir/analysis",
        "//core/passes/rewrite",
        "//core/passes/support",
    ],
)
