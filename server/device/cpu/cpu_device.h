// The host's own cores, as a device.

#ifndef SERVER_DEVICE_CPU_CPU_DEVICE_H_
#define SERVER_DEVICE_CPU_CPU_DEVICE_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "server/device/device.h"

namespace tilepool {

struct CpuOptions {
  int threads = 0;                  // 0 for every core that this process may use.
  std::filesystem::path cache_dir;  // When empty, kernels are cached in memory only.
};

// Fails if there is no compiler.
absl::StatusOr<std::unique_ptr<Device>> MakeCpuDevice(const CpuOptions& options);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_CPU_DEVICE_H_
