// Finds and opens NVIDIA GPUs. Each has a worker process, so that its faults end nothing else.

#ifndef SERVER_DEVICE_GPU_GPUS_H_
#define SERVER_DEVICE_GPU_GPUS_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/nvrtc.h"
#include "server/device/device.h"
#include "server/device/gpu/gpu_device.h"
#include "server/resources/mutex.h"

namespace tilepool {

struct GpuOptions {
  std::filesystem::path cache_dir;  // When empty, kernels are cached in memory only.
  // A slice that takes this long has hung. Slices are meant to take milliseconds.
  std::chrono::milliseconds patience{3000};

  // These are for tests, and for finding faults.
  bool loads_ptx = false;       // The driver is given PTX in place of cubins.
  std::filesystem::path nvrtc;  // The only library to try.
  // The names of the only fast leaves to use, which are then trusted with no self-test.
  std::optional<std::vector<std::string>> trusted_leaves;
  // For benchmarks. If positive, a kernel that only spins runs for so long before each slice.
  int64_t spin_cycles = 0;
};

// Thread-safe. Its devices may outlive it.
class Gpus {
 public:
  struct Opened {
    std::unique_ptr<Device> device;
    int64_t capacity;  // The bytes that its tensors may take.
  };

  // Finds the driver and the compiler. The error is one line, and says what is missing. It starts
  // the worker of GPU `first`, to ask the driver.
  static absl::StatusOr<std::unique_ptr<Gpus>> Find(GpuOptions options, int first);

  [[nodiscard]] int count() const { return count_; }

  // Once for each. GPUs of one architecture share their compiled kernels.
  absl::StatusOr<Opened> Open(int ordinal);

 private:
  // A worker that has answered its first question.
  struct Described {
    std::shared_ptr<Worker> worker;
    AskDescribe::Answer answer;
  };

  Gpus(GpuOptions options, Nvrtc nvrtc, int count)
      : options_(std::move(options)), nvrtc_(std::move(nvrtc)), count_(count) {}

  static absl::StatusOr<Described> Describe(int ordinal, const GpuOptions& options);
  absl::StatusOr<Described> TakeOrDescribe(int ordinal);
  absl::StatusOr<std::shared_ptr<GpuKernelCache>> CacheFor(int architecture);

  const GpuOptions options_;
  const Nvrtc nvrtc_;
  const int count_;

  Mutex mutex_;
  std::map<int, Described> started_ ABSL_GUARDED_BY(mutex_);  // By ordinal.
  std::map<int, std::shared_ptr<GpuKernelCache>> caches_
      ABSL_GUARDED_BY(mutex_);  // By architecture.
};

// A program that opens a GPU must call this first in its main, with the arguments after its name.
// It does not return in the child processes that compile kernels.
void ActAsCudaCompiler(absl::Span<const std::string_view> arguments);

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_GPUS_H_
