// A kernel, with the schedule that its target has for it.

#ifndef CORE_PLAN_SCHEDULED_KERNEL_H_
#define CORE_PLAN_SCHEDULED_KERNEL_H_

#include <memory>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/cuda/schedule.h"
#include "core/schedule/setting.h"

namespace tilepool {

struct ScheduledKernel {
  // `stated` may be null; if it is not, its edges are kept, and the levels that it leaves out are
  // filled in. A target may answer Declined().
  static absl::StatusOr<ScheduledKernel> Make(std::shared_ptr<const Kernel> kernel,
                                              const Cuts* stated, const Setting& setting);

  std::variant<CpuSchedule, GpuSchedule> on_target;
  std::string tuning_key;  // Empty if the request states its partitioning.

  [[nodiscard]] const Schedule& schedule() const {
    return *std::visit([](const Schedule& common) { return &common; }, on_target);
  }
  [[nodiscard]] const Kernel& kernel() const { return *schedule().kernel; }
  [[nodiscard]] const Launcher& launcher() const { return schedule().launcher; }
};

}  // namespace tilepool

#endif  // CORE_PLAN_SCHEDULED_KERNEL_H_
