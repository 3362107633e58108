load("//tools:join.bzl", "joined")

# A stand-in for the CUDA driver: see docs/simulator.md. No C++ test depends on it, so the
# sanitizers' configurations never build it.
cc_binary(
    name = "libcuda.so.1",
    srcs = joined(
        "libcuda.so.1",
        glob([
            "**/*.cc",
            "**/*.h",
        ]),
        apart = [
            "driver/copies.cc",
            "instructions/barriers.cc",
            "instructions/copy.cc",
            "instructions/instructions.cc",
            "instructions/integer.cc",
            "instructions/memory.cc",
            "instructions/wgmma.cc",
        ],
    ),
    additional_linker_inputs = ["exports.lds"],
    copts = [
        "-march=x86-64-v3",
        # Registers are read as whichever type an instruction names, and integers wrap around.
        "-fno-strict-aliasing",
        "-fwrapv",
        "-ffp-contract=off",
        "-fno-math-errno",
    ],
    linkopts = [
        "-static-libstdc++",
        "-static-libgcc",
        "-pthread",
        "-Wl,-soname,libcuda.so.1",
        "-Wl,-z,defs",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
)
