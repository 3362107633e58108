#include "server/device/cuda/spinner.h"

#include <array>
#include <string>

#include "core/status.h"

namespace tilepool {

absl::StatusOr<Spinner> Spinner::Make(const Context& context, const std::string& image,
                                      int64_t cycles) {
  ASSIGN_OR_RETURN(const auto module, CudaModule::Load(context, image));
  ASSIGN_OR_RETURN(CUfunction function, module->Entry(context, "tilepool_spin", {}));
  return Spinner(module, function, cycles);
}

absl::Status Spinner::Queue(const Driver& driver, CUstream stream) const {
  int64_t cycles = cycles_;
  std::array<void*, 1> parameters = {&cycles};
  const CUlaunchConfig config = ConfigOf(1, 1, 0, stream);
  return driver.cuLaunchKernelEx(&config, function_, parameters.data(), nullptr);
}

}  // namespace tilepool
