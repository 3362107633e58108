#include "kernels/emit/emit.h"

#include <variant>

#include "absl/functional/overload.h"
#include "kernels/emit/cpu/source.h"
#include "kernels/emit/cuda/source.h"

namespace tilepool {

std::string Emit(const ScheduledKernel& scheduled, const Target& target) {
  return std::visit(
      absl::Overload([&](const CpuSchedule& schedule) { return EmitForCpu(schedule, target); },
                     [](const GpuSchedule& schedule) { return EmitForGpu(schedule); }),
      scheduled.on_target);
}

}  // namespace tilepool
