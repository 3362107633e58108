cc_library(
    name = "requests",
    testonly = True,
    srcs = [
        "request_text.cc",
        "targets.cc",
    ],
    hdrs = [
        "request_text.h",
        "targets.h",
    ],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = ["//core/plan"],
)

cc_binary(
    name = "print_plans",
    testonly = True,
    srcs = ["print_plans.cc"],
    deps = [
        ":requests",
        "//core:status",
        "//core/plan",
        "//kernels/emit",
    ],
)

cc_binary(
    name = "print_passes",
    testonly = True,
    srcs = ["print_passes.cc"],
    deps = [
        ":requests",
        "//core:status",
        "//core/plan",
    ],
)
