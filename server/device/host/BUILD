cc_library(
    name = "host_allocator",
    srcs = [
        "block_pool.cc",
        "host_allocator.cc",
    ],
    hdrs = [
        "block_pool.h",
        "host_allocator.h",
    ],
    visibility = [
        "//server:__subpackages__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//server/device",
        "@conda//:absl",
    ],
)

cc_test(
    name = "host_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":host_allocator",
        "@conda//:gtest_main",
    ],
)
