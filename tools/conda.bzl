"""Exposes the active conda environment as a C++ toolchain and a set of prebuilt libraries."""

_TOOLS = ["protoc", "grpc_cpp_plugin", "grpc_python_plugin"]

def _conda_repository_impl(ctx):
    prefix = ctx.getenv("CONDA_PREFIX")
    if not prefix or not ctx.path(prefix + "/bin/clang++").exists:
        fail("Create and activate the conda environment described by environment.yml first.")
    root = ctx.path(prefix).realpath

    # An input of every compile and link action, so changing a package rebuilds everything.
    packages = root.get_child("conda-meta").readdir(watch = "yes")
    ctx.file("packages.txt", "\n".join(sorted([p.basename for p in packages])))

    for tool in _TOOLS:
        ctx.symlink(root.get_child("bin", tool), "bin/" + tool)

    absl = sorted([
        "-l" + lib.basename.removeprefix("lib").removesuffix(".so")
        for lib in root.get_child("lib").readdir(watch = "no")
        if lib.basename.startswith("libabsl_") and lib.basename.endswith(".so")
    ])
    ctx.file("defs.bzl", "PREFIX = %r\nABSL_LINKOPTS = %r\n" % (str(root), absl))
    ctx.symlink(ctx.attr.build_file, "BUILD")

conda_repository = repository_rule(
    implementation = _conda_repository_impl,
    attrs = {"build_file": attr.label(mandatory = True, allow_single_file = True)},
)
