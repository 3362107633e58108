// From a kernel's source to machine code.

#ifndef KERNELS_JIT_COMPILER_H_
#define KERNELS_JIT_COMPILER_H_

#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tilepool {

// Thread-safe.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // All that the code depends on besides the source: version, flags, target and headers.
  [[nodiscard]] virtual std::string identity() const = 0;

  // Returns the bytes of a loadable object. A request to `stop` ends it at once, as CANCELLED.
  [[nodiscard]] virtual absl::StatusOr<std::string> Compile(std::string_view source,
                                                            std::stop_token stop) const = 0;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_COMPILER_H_
