load("//tools:layer.bzl", "layer")

layer(
    name = "resources",
    test_deps = ["//server/testing"],
    used_by = [
        "//server/programs",
        "//server/rpc",
        "//server/teams",
        "//server/telemetry",
        "//server/tensors",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//server/device",
        "@conda//:absl",
    ],
)
