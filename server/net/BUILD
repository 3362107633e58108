load("//tools:layer.bzl", "layer")

layer(
    name = "net",
    used_by = [
        "//server",
        "//server/rpc",
        "//server/telemetry",
    ],
    deps = [
        "//core:status",
        "//kernels/jit",
        "@conda//:absl",
    ],
)
