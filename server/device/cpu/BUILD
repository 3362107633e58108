load("//tools:join.bzl", "joined")

cc_library(
    name = "cpu",
    srcs = joined(
        "cpu",
        glob(
            ["*.cc"],
            exclude = ["*_test.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//server:__subpackages__"],
    deps = [
        "//core:arithmetic",
        "//kernels:calling",
        "//kernels:headers",
        "//kernels/jit",
        "//server/device",
        "//server/device/host:host_allocator",
        "//server/device/launch",
    ],
)
