load("//tools:layer.bzl", "layer")

layer(
    name = "gpu",
    used_by = ["//server"],
    deps = [
        "//core/plan",
        "//kernels:headers",
        "//kernels/emit",
        "//kernels/jit",
        "//kernels/jit:nvrtc",
        "//server/device",
        "//server/device/launch",
        "//server/device/link",
        "//server/resources",
        "@conda//:spdlog",
    ],
)
