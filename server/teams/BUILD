load("//tools:layer.bzl", "layer")

layer(
    name = "teams",
    test_deps = [
        "//server/execution",
        "//server/testing",
    ],
    used_by = [
        "//server",
        "//server/execution",
        "//server/rpc",
        "//server/telemetry",
        "//server/testing",
        "//tests/fuzz",
    ],
    deps = [
        "//server/resources",
        "//server/storage",
        "//server/tensors",
        "@conda//:crypto",
        "@conda//:spdlog",
    ],
)
