load("//tools:join.bzl", "joined")

package(default_visibility = [
    "//server:__subpackages__",
    "//tests/fuzz:__pkg__",
])

cc_library(
    name = "pool",
    srcs = joined(
        "pool",
        glob(
            ["*.cc"],
            exclude = ["*_test.cc"],
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["test_pool.h"],
    ),
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/formula",
        "//core/plan",
        "//core/tensor",
        "//kernels/jit",
        "//kernels/jit:lru_map",
        "//kernels/jit:requester",
        "//server/device",
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:spdlog",
    ],
)

cc_library(
    name = "test_pool",
    testonly = True,
    hdrs = ["test_pool.h"],
    deps = [
        ":pool",
        "//server/device/cpu",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "pool_test",
    size = "small",
    srcs = joined(
        "pool_test",
        glob(["*_test.cc"]),
    ),
    shard_count = 2,
    deps = [
        ":pool",
        ":test_pool",
        "@conda//:gtest_main",
    ],
)
