#include "kernels/jit/installation.h"

#include <dlfcn.h>

#include <system_error>

#include "absl/status/status.h"

namespace tilepool {

std::filesystem::path Installation() {
  // Abseil's files are named for their exact version, so no other copy can have stood in.
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&absl::StatusCodeToString), &library) == 0) return {};
  std::error_code ignored;
  return std::filesystem::canonical(library.dli_fname, ignored).parent_path().parent_path();
}

}  // namespace tilepool
