load("//tools:layer.bzl", "layer")

layer(
    name = "passes",
    used_by = ["//core/plan"],
    deps = [
        "//core:arithmetic",
        "//core:serialiser",
        "//core:status",
        "//core/ir",
        "//core/ir/analysis",
        "//core/kernel",
        "//core/passes/order",
        "//core/passes/rewrite",
        "//core/passes/support",
    ],
)
