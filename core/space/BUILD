cc_library(
    name = "space",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//core:users"],
    deps = [
        "//core:arithmetic",
        "//core:status",
    ],
)
