// Finds the clang and the linker that build CPU kernels.

#ifndef KERNELS_JIT_TOOLCHAIN_H_
#define KERNELS_JIT_TOOLCHAIN_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tilepool {

struct Toolchain {
  std::string clang;
  std::string linker;
  std::string description;  // Its version, and the processor that the flags select.
};

// The first clang 22 or later that takes `flags` and has ld.lld next to it, in this program's
// installation or on PATH.
absl::StatusOr<Toolchain> FindToolchain(const std::vector<std::string>& flags);

}  // namespace tilepool

#endif  // KERNELS_JIT_TOOLCHAIN_H_
