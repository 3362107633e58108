// Compiled code, loaded into this process.

#ifndef KERNELS_JIT_MODULE_H_
#define KERNELS_JIT_MODULE_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace tilepool {

// Thread-safe. It keeps no file open.
class Module {
 public:
  // Loads a private copy of `shared_object`, which must be trusted.
  static absl::StatusOr<std::shared_ptr<const Module>> Load(std::string_view shared_object);

  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Null if there is no such symbol, and otherwise valid while the module lives.
  [[nodiscard]] void* Symbol(const char* name) const;

 private:
  explicit Module(void* library) : library_(library) {}

  void* library_;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_MODULE_H_
