# BUILD file of @conda. The environment acts as the sysroot: its headers are on the toolchain's
# system include path, so a library here is only its defines and link flags.

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load(":defs.bzl", "ABSL_LINKOPTS", "PREFIX")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["bin/*"]))

cc_library(
    name = "absl",
    linkopts = ABSL_LINKOPTS,
)

cc_library(
    name = "protobuf",
    linkopts = ["-lprotobuf"],
    deps = [":absl"],
)

cc_library(
    name = "grpc++",
    linkopts = [
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
    ],
    deps = [":protobuf"],
)

cc_library(
    name = "grpc++_reflection",
    linkopts = ["-lgrpc++_reflection"],
    deps = [":grpc++"],
)

cc_library(
    name = "spdlog",
    defines = [
        "SPDLOG_COMPILED_LIB",
        "SPDLOG_FMT_EXTERNAL",
        "SPDLOG_SHARED_LIB",
    ],
    linkopts = [
        "-lspdlog",
        "-lfmt",
    ],
)

cc_library(
    name = "crypto",
    linkopts = ["-lcrypto"],
)

cc_library(
    name = "ssl",
    linkopts = ["-lssl"],
    deps = [":crypto"],
)

cc_library(
    name = "prometheus",
    linkopts = ["-lprometheus-cpp-core"],
)

cc_library(
    name = "yaml",
    linkopts = ["-lyaml-cpp"],
)

cc_library(
    name = "gtest_main",
    testonly = True,
    linkopts = [
        "-lgmock_main",
        "-lgmock",
        "-lgtest",
    ],
)

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    builtin_sysroot = PREFIX + "/x86_64-conda-linux-gnu/sysroot",
    compile_flags = [
        "--no-default-config",
        "-isystem" + PREFIX + "/include",
        "-isystem" + PREFIX + "/targets/x86_64-linux/include",  # CUDA's headers.
        "-DNDEBUG",  # In every mode: the prebuilt Abseil lacks its debug-only symbols.
        "-fstack-protector-strong",
        "-Wall",
        "-Wextra",
        "-Wthread-safety",
        "-Wno-missing-designated-field-initializers",
    ],
    compiler = "clang",
    cpu = "k8",
    # Not the whole prefix: Bazel's output tree lies under it, and a header that counts as built in
    # is not watched, so editing it would rebuild nothing.
    cxx_builtin_include_directories = [
        PREFIX + "/include",
        PREFIX + "/lib",
        PREFIX + "/targets",
        PREFIX + "/x86_64-conda-linux-gnu",
    ],
    cxx_flags = ["-std=c++20"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "--no-default-config",
        "--driver-mode=g++",
        "--ld-path=" + PREFIX + "/bin/ld.lld",
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath,$ORIGIN/../lib:" + PREFIX + "/lib",
        "-Wl,--as-needed",
        "-Wl,-z,relro,-z,now",
        "-pthread",
    ],
    link_libs = ["-ldl"],
    opt_compile_flags = [
        "-O2",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    supports_start_end_lib = True,
    target_libc = "local",
    target_system_name = "x86_64-conda-linux-gnu",
    tool_paths = {
        name: PREFIX + "/bin/" + tool
        for name, tool in {
            "ar": "llvm-ar",
            "cpp": "clang-cpp",
            "gcc": "clang",
            "gcov": "llvm-profdata",
            "ld": "ld.lld",
            "llvm-cov": "llvm-cov",
            "nm": "llvm-nm",
            "objcopy": "llvm-objcopy",
            "objdump": "llvm-objdump",
            "strip": "llvm-strip",
        }.items()
    },
    toolchain_identifier = "conda-clang",
)

filegroup(
    name = "compiler_files",
    srcs = [
        "packages.txt",
        "@//tools:prebuilt_abi.h",
    ],
)

cc_toolchain(
    name = "cc",
    all_files = ":compiler_files",
    ar_files = "packages.txt",
    compiler_files = ":compiler_files",
    dwp_files = "packages.txt",
    linker_files = "packages.txt",
    objcopy_files = "packages.txt",
    strip_files = "packages.txt",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    target_compatible_with = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    toolchain = ":cc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
