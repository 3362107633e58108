load("//tools:layer.bzl", "layer")
load("//tools:proto.bzl", "cc_private_messages")

cc_private_messages(
    name = "stored_tuning",
    src = "stored_tuning.proto",
)

layer(
    name = "programs",
    test_deps = ["//server/testing"],
    used_by = [
        "//server/execution",
        "//server/tensors",
    ],
    deps = [
        "//kernels/emit",
        ":stored_tuning",
        "//core/formula",
        "//core/plan",
        "//kernels/jit",
        "//kernels/jit:lru_map",
        "//kernels/jit:requester",
        "//server/messages",
        "//server/resources",
    ],
)
