// From a kernel's source to machine code.

#ifndef KERNELS_JIT_COMPILER_H_
#define KERNELS_JIT_COMPILER_H_

#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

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

  // Whether it saves time to give these two to one CompileJoined.
  [[nodiscard]] virtual bool CanJoin(std::string_view /*one*/, std::string_view /*other*/) const {
    return false;
  }

  // As Compile does for each, in one process. One that fails makes all fail.
  [[nodiscard]] virtual absl::StatusOr<std::vector<std::string>> CompileJoined(
      absl::Span<const std::string_view> /*sources*/,
      std::stop_token /*stop*/) const {  // NOLINT(performance-unnecessary-value-param)
    return absl::UnimplementedError("this compiler joins no sources");
  }
};

}  // namespace tilepool

#endif  // KERNELS_JIT_COMPILER_H_
