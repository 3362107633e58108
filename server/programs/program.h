// A plan, and what a device has made of it.

#ifndef SERVER_PROGRAMS_PROGRAM_H_
#define SERVER_PROGRAMS_PROGRAM_H_

#include <memory>
#include <utility>

#include "core/plan/plan.h"
#include "server/device/device.h"
#include "server/resources/budget.h"

namespace tilepool {

// Immutable, and it must outlive its launches.
class Program {
 public:
  Program(Plan plan, std::unique_ptr<const Runnable> runnable, std::unique_ptr<Reservation> room)
      : room_(std::move(room)), plan_(std::move(plan)), runnable_(std::move(runnable)) {}

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] absl::Status Prepare() const { return runnable_->Prepare(); }
  [[nodiscard]] absl::Span<const Constant> constants() const { return runnable_->constants(); }
  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const {
    return runnable_->Start(bindings);
  }

 private:
  std::unique_ptr<Reservation> room_;  // It counts as alive for as long as a cache or a job has it.
  Plan plan_;
  std::unique_ptr<const Runnable> runnable_;
};

}  // namespace tilepool

#endif  // SERVER_PROGRAMS_PROGRAM_H_
