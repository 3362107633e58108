// A compiled CUDA kernel.

#ifndef SERVER_DEVICE_CUDA_CUDA_MODULE_H_
#define SERVER_DEVICE_CUDA_CUDA_MODULE_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "server/device/cuda/context.h"

namespace tilepool {

// Thread-safe.
class CudaModule {
 public:
  // `image` is a cubin or PTX.
  static absl::StatusOr<std::shared_ptr<const CudaModule>> Load(const Context& context,
                                                                const std::string& image);

  struct Needs {
    int shared_bytes = 0;  // Dynamic.
    int registers = 0;     // That each thread must start with, or 0 if any number will do.
  };

  // An entry point that meets `needs`. It is valid while the module lives.
  absl::StatusOr<CUfunction> Entry(const Context& context, const char* name, Needs needs) const;

 private:
  explicit CudaModule(Owned<CUmodule> module) : module_(std::move(module)) {}

  const Owned<CUmodule> module_;

  mutable std::mutex mutex_;  // Guards all that follows.
  // The most that each was allowed. Plans that share a kernel may differ in this.
  mutable std::map<CUfunction, int> shared_bytes_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_CUDA_MODULE_H_
