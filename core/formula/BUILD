load("//tools:layer.bzl", "layer")

layer(
    name = "formula",
    used_by = [
        "//core/plan",
        "//server/...",
        "//tests/...",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/ir",
        "//core/ir/analysis",
    ],
)
