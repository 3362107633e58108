"""Compiles text files into a binary."""

_HEADER = """#pragma once
#include "absl/types/span.h"
#include "kernels/jit/embedded_file.h"
namespace tilepool {
absl::Span<const EmbeddedFile> %s();
}
"""

_COMMAND = """
printf '%s' '{header}' > $(location {name}.h)
{{
  echo '#include "{package}/{name}.h"'
  echo 'absl::Span<const tilepool::EmbeddedFile> tilepool::{function}() {{'
  echo 'using namespace std::literals;  // A literal that knows its length need not be measured.'
  echo 'static constexpr EmbeddedFile kFiles[] = {{'
  for file in $(SRCS); do
    printf '{{"%s", R"embedded_file(' "$$file"
    cat "$$file"
    echo ')embedded_file"sv}},'
  done
  echo '}};'
  echo 'return kFiles;'
  echo '}}'
}} > $(location {name}.cc)
"""

def cc_embedded_files(name, srcs, function, **kwargs):
    """A cc_library whose `<name>.h` declares `absl::Span<const EmbeddedFile> <function>()`.

    Args:
      name: of the library and of its header.
      srcs: source files, which are embedded under their paths from the workspace root.
      function: the function's name, in namespace tilepool.
      **kwargs: passed to the library, such as `visibility`.
    """
    native.genrule(
        name = name + "_sources",
        srcs = srcs,
        outs = [name + ".h", name + ".cc"],
        cmd = _COMMAND.format(
            name = name,
            function = function,
            header = _HEADER % function,
            package = native.package_name(),
        ),
    )
    native.cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        deps = ["//kernels/jit:embedded_file", "@conda//:absl"],
        **kwargs
    )
