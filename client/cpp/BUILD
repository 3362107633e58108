load("//tools:join.bzl", "joined")

cc_library(
    name = "tilepool",
    srcs = joined(
        "tilepool",
        glob(
            [
                "*.cc",
                "formulas/*",
                "internal/*",
            ],
            exclude = ["internal/*_test.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//proto:tilepool_cc",
        "@conda//:crypto",
    ],
    include_prefix = "tilepool",
    linkstatic = True,
    strip_include_prefix = "/client/cpp",
    visibility = ["//visibility:public"],
    deps = ["@conda//:absl"],
    alwayslink = True,
)

cc_test(
    name = "endpoint_test",
    size = "small",
    srcs = ["internal/endpoint_test.cc"],
    tags = ["no-tsan"],
    deps = [
        ":tilepool",
        "@conda//:gtest_main",
    ],
)

# For the package.
cc_binary(
    name = "libtilepool.so",
    linkopts = ["-Wl,-soname,libtilepool.so,--no-undefined"],
    linkshared = True,
    tags = ["manual"],
    deps = [":tilepool"],
)
