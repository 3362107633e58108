load("//tools:join.bzl", "joined")

cc_library(
    name = "launch",
    srcs = joined(
        "launch",
        glob(
            ["*.cc"],
            exclude = ["*_test.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//server/device:__subpackages__"],
    deps = [
        "//kernels:calling",
        "//server/device",
    ],
)
