cc_library(
    name = "emit",
    srcs = [
        "emit.cc",
        "line_writer.cc",
        "line_writer.h",
    ],
    hdrs = ["emit.h"],
    visibility = ["//server/device:__subpackages__"],
    deps = ["//core/plan"],
)
