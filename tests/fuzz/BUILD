load("//tools:join.bzl", "joined")

cc_library(
    name = "targets",
    testonly = True,
    srcs = joined(
        "targets",
        [
            "formula.cc",
            "request.cc",
            "targets.cc",
        ],
    ),
    hdrs = ["targets.h"],
    deps = [
        "//core:status",
        "//core/plan",
        "//kernels/emit",
        "//server/device/host:host_allocator",
        "//server/rpc:handlers",
        "//server/teams",
        "//tests/plans:requests",
    ],
)

[
    cc_binary(
        name = name,
        testonly = True,
        srcs = ["fuzzer.cc"],
        linkopts = ["-fsanitize=fuzzer"],
        local_defines = ["FUZZ_TARGET=Fuzz" + name.title()],
        deps = [":targets"],
    )
    for name in [
        "formula",
        "request",
    ]
]

cc_test(
    name = "corpus_test",
    size = "small",
    srcs = ["corpus_test.cc"],
    data = glob(["corpus/**"]),
    deps = [
        ":targets",
        "@conda//:gtest_main",
    ],
)
