// A kernel that only passes time, for benchmarks.

#ifndef SERVER_DEVICE_CUDA_SPINNER_H_
#define SERVER_DEVICE_CUDA_SPINNER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/device/cuda/cuda_module.h"

namespace tilepool {

// Keeps a stream busy while the host queues what follows. Events around that work then time its
// kernels alone, and not the host's launching of them. It is PyTorch's `torch.cuda._sleep`, for us.
class Spinner {
 public:
  static absl::StatusOr<Spinner> Make(const Context& context, const std::string& image,
                                      int64_t cycles);

  // `stream` must be of the context that it was made for, and that must be current.
  absl::Status Queue(const Driver& driver, CUstream stream) const;

 private:
  Spinner(std::shared_ptr<const CudaModule> module, CUfunction function, int64_t cycles)
      : module_(std::move(module)), function_(function), cycles_(cycles) {}

  std::shared_ptr<const CudaModule> module_;  // Keeps `function_` loaded.
  CUfunction function_;
  int64_t cycles_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_SPINNER_H_
