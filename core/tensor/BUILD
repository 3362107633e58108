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

cc_test(
    name = "tensor_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":tensor",
        "@conda//:gtest_main",
    ],
)
