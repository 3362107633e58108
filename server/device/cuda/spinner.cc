#include "server/device/cuda/spinner.h"

#include <array>
#include <string>

#include "core/status.h"

namespace tilepool {

absl::StatusOr<Spinner> Spinner::Make(const Context& context, KernelCache<CudaModule>& cache,
                                      int64_t cycles) {
  const std::string source = R"(
      extern "C" __global__ void tilepool_spin(long long cycles) {
        const long long start = clock64();
        while (clock64() - start < cycles) {}
      })";
  ASSIGN_OR_RETURN(const auto modules,
                   cache.Get({source}, std::make_shared<Requester>(), absl::OkStatus));
  ASSIGN_OR_RETURN(CUfunction function, modules.front()->Entry(context, "tilepool_spin", {}));
  return Spinner(modules.front(), function, cycles);
}

absl::Status Spinner::Queue(const Driver& driver, CUstream stream) const {
  int64_t cycles = cycles_;
  std::array<void*, 1> parameters = {&cycles};
  const CUlaunchConfig config = ConfigOf(1, 1, 0, stream);
  return driver.cuLaunchKernelEx(&config, function_, parameters.data(), nullptr);
}

}  // namespace tilepool
