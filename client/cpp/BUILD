load("//tools:join.bzl", "joined")

cc_library(
    name = "tilepool",
    srcs = joined(
        "tilepool",
        glob([
            "*.cc",
            "formulas/*",
            "internal/*",
        ]),
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//proto:tilepool_cc"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:absl"],
)
