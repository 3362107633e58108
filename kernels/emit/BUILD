load("//tools:join.bzl", "joined")

cc_library(
    name = "emit",
    srcs = joined(
        "emit",
        glob(
            [
                "*.cc",
                "*.h",
            ],
            exclude = ["emit.h"],
        ),
        apart = [
            "cpu_attention.cc",
            "cuda_staged.cc",
            "rowwise.cc",
        ],
    ),
    hdrs = ["emit.h"],
    visibility = [
        "//server/device:__subpackages__",
        "//tests/fuzz:__pkg__",
        "//tests/plans:__pkg__",
    ],
    deps = ["//core/plan"],
)
