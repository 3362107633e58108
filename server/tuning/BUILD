load("//tools:layer.bzl", "layer")

layer(
    name = "tuning",
    test_deps = ["//server/testing"],
    used_by = ["//server/rpc"],
    deps = [
        "//server/execution",
        "//server/tensors",
    ],
)
