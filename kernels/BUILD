load("//tools:embed.bzl", "cc_embedded_files")

package(default_visibility = ["//server/device:__subpackages__"])

# What kernels are compiled from at run time.
HEADERS = glob([
    "families/**/*.h",
    "tile/**/*.h",
])

cc_embedded_files(
    name = "headers",
    srcs = HEADERS,
    function = "KernelHeaders",
)

# The part of them that the planner and the server share.
cc_library(
    name = "calling",
    hdrs = [
        "tile/cuda/room.h",
        "tile/cuda/slice.h",
        "tile/numbering.h",
        "tile/numbers.h",
        "tile/step.h",
    ],
    visibility = [
        "//core/executable:__pkg__",
        "//server/device:__subpackages__",
    ],
)

cc_test(
    name = "tile_test",
    size = "small",
    srcs = ["tile/tile_test.cc"] + HEADERS,
    copts = [
        "-fno-strict-aliasing",
        "-fno-strict-overflow",
        "-Wno-psabi",
    ],
    deps = [
        "//core/tensor",
        "@conda//:gtest_main",
    ],
)
