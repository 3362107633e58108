load("//tools:embed.bzl", "cc_embedded_files")
load("//tools:join.bzl", "joined")

package(default_visibility = [
    "//kernels:__subpackages__",
    "//server:__subpackages__",
])

cc_library(
    name = "embedded_file",
    hdrs = ["embedded_file.h"],
)

cc_library(
    name = "lru_map",
    hdrs = ["lru_map.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "requester",
    hdrs = ["requester.h"],
)

cc_library(
    name = "jit",
    srcs = joined(
        "jit",
        [
            "clang.cc",
            "digest.cc",
            "disk_cache.cc",
            "file.cc",
            "installation.cc",
            "kernel_cache.cc",
            "module.cc",
            "private_files.cc",
            "subprocess.cc",
            "toolchain.cc",
        ],
    ),
    hdrs = [
        "clang.h",
        "compiler.h",
        "digest.h",
        "disk_cache.h",
        "file.h",
        "installation.h",
        "kernel_cache.h",
        "module.h",
        "private_files.h",
        "subprocess.h",
        "toolchain.h",
    ],
    # Kernels call libm, whether or not the program that loads them does.
    linkopts = ["-Wl,--push-state,--no-as-needed,-lm,--pop-state"],
    deps = [
        ":embedded_file",
        ":lru_map",
        ":requester",
        "//core:status",
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:spdlog",
    ],
)

cc_library(
    name = "nvrtc",
    srcs = ["nvrtc.cc"],
    hdrs = ["nvrtc.h"],
    deps = [":jit"],
)

cc_embedded_files(
    name = "test_headers",
    testonly = True,
    srcs = ["testdata/answer.h"],
    function = "TestHeaders",
    visibility = ["//visibility:private"],
)

cc_test(
    name = "jit_test",
    size = "small",
    srcs = joined(
        "jit_test",
        glob(
            ["*_test.cc"],
            exclude = ["nvrtc_test.cc"],
        ),
    ),
    deps = [
        ":jit",
        ":test_headers",
        "@conda//:gtest_main",
    ],
)

# It has a main of its own, because it is also its compiler's child process.
cc_test(
    name = "nvrtc_test",
    size = "small",
    srcs = ["nvrtc_test.cc"],
    deps = [
        ":nvrtc",
        ":test_headers",
        "@conda//:gtest_main",
    ],
)
