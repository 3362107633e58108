// NVIDIA GPUs, as devices.

#ifndef SERVER_DEVICE_CUDA_CUDA_DEVICE_H_
#define SERVER_DEVICE_CUDA_CUDA_DEVICE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/device.h"

namespace tilepool {

struct CudaOptions {
  std::filesystem::path cache_dir;  // When empty, kernels are cached in memory only.
  // Hears, once and on any thread, of an error after which no GPU works in this process.
  std::function<void(const std::string& reason)> on_fault;

  // These are for tests, and for finding faults.
  bool loads_ptx = false;       // The driver is given PTX in place of cubins.
  std::filesystem::path nvrtc;  // The only library to try.
  // The names of the only fast leaves to use, which are then trusted with no self-test.
  std::optional<std::vector<std::string>> trusted_leaves;
  // For benchmarks. If positive, a Spinner runs for so long before each slice.
  int64_t spin_cycles = 0;
};

// The driver and the compiler, which a process opens once. Its devices may outlive it.
class Cuda {
 public:
  struct Opened {
    std::unique_ptr<Device> device;
    int64_t capacity;  // The bytes that its tensors may take.
  };

  // The error is one line, and says what is missing.
  static absl::StatusOr<std::unique_ptr<Cuda>> Open(CudaOptions options);

  virtual ~Cuda() = default;

  [[nodiscard]] virtual int device_count() const = 0;

  // Not thread-safe. GPUs of one architecture share their compiled kernels.
  virtual absl::StatusOr<Opened> OpenDevice(int ordinal) = 0;
};

// A program that opens a GPU must call this first in its main, with the arguments after its name.
// It does not return in the child processes that compile kernels.
void ActAsCudaCompiler(absl::Span<const std::string_view> arguments);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_CUDA_DEVICE_H_
