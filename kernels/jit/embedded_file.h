// A text file inside the binary. tools/embed.bzl makes them.

#ifndef KERNELS_JIT_EMBEDDED_FILE_H_
#define KERNELS_JIT_EMBEDDED_FILE_H_

#include <string_view>

namespace tilepool {

struct EmbeddedFile {
  std::string_view path;  // From the workspace root, as #include spells it.
  std::string_view text;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_EMBEDDED_FILE_H_
