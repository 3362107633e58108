load("//tools:layer.bzl", "layer")

layer(
    name = "tensors",
    test_deps = ["//server/testing"],
    used_by = [
        "//server/execution",
        "//server/rpc",
        "//server/teams",
        "//server/tuning",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//server/programs",
        "//server/resources",
        "//server/storage",
        "@conda//:crypto",
    ],
)
