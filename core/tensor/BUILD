cc_library(
    name = "tensor",
    srcs = [
        "dtype.cc",
        "layout.cc",
    ],
    hdrs = [
        "dtype.h",
        "layout.h",
    ],
    visibility = ["//core:users"],
    deps = [
        "//core:arithmetic",
        "//core:status",
    ],
)
