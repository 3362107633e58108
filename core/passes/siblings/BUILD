load("//tools:layer.bzl", "layer")

layer(
    name = "siblings",
    used_by = ["//core/plan"],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/ir",
        "//core/ir/analysis",
        "//core/kernel",
        "//core/passes/support",
    ],
)
