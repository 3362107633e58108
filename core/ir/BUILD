load("//tools:layer.bzl", "layer")

layer(
    name = "ir",
    used_by = [
        "//core/executable",
        "//core/formula",
        "//core/ir/analysis",
        "//core/kernel",
        "//core/passes/...",
        "//core/plan",
        "//core/schedule/...",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/space",
        "//core/tensor",
    ],
)
