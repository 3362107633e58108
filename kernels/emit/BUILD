cc_library(
    name = "emit",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["emit.h"],
    ),
    hdrs = ["emit.h"],
    visibility = [
        "//server/device:__subpackages__",
        "//tests/fuzz:__pkg__",
    ],
    deps = ["//core/plan"],
)
