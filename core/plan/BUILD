cc_library(
    name = "plan",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//core:users"],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/formula",
        "//core/space",
        "//core/tensor",
    ],
)
