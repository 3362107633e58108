load("//tools:layer.bzl", "layer")

layer(
    name = "fusion",
    used_by = ["//core/plan"],
    deps = [
        "//core:status",
        "//core/ir",
        "//core/ir/analysis",
        "//core/passes/rewrite",
        "//core/passes/support",
    ],
)
