cc_library(
    name = "formula",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//core:users"],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/space",
        "//core/tensor",
    ],
)
