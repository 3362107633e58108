package_group(
    name = "users",
    packages = [
        "//core/...",
        "//kernels/...",
        "//server/...",
        "//tests/fuzz",
        "//tests/plans",
    ],
)

package(default_visibility = [":users"])

cc_library(
    name = "status",
    hdrs = ["status.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "arithmetic",
    hdrs = ["arithmetic.h"],
)

cc_library(
    name = "serialiser",
    hdrs = ["serialiser.h"],
    deps = ["//core/space"],
)
