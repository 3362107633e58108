// Which dispatch a launch is at, on any device.
#ifndef SERVER_DEVICE_LAUNCH_CURSOR_H_
#define SERVER_DEVICE_LAUNCH_CURSOR_H_

#include <cstdint>

#include "core/plan/plan.h"
#include "server/device/device.h"

namespace tilepool {

// Goes round the plan's loops, and past the dispatches that this launch does not run.
class Cursor {
 public:
  // The plan must outlive it.
  Cursor(const Plan& plan, const Bindings& bindings);

  [[nodiscard]] bool done() const { return position_ == end_; }
  [[nodiscard]] size_t position() const { return position_; }

  // These need it not to be done.
  [[nodiscard]] const Dispatch& dispatch() const { return plan_.dispatches[position_]; }
  [[nodiscard]] int64_t block_start() const;
  void Next();

  // Of the whole plan, when `part` of this dispatch is done.
  [[nodiscard]] double Progress(double part) const;

 private:
  void Advance();
  void SkipIdle();

  const Plan& plan_;
  const bool saves_;
  size_t position_ = 0;
  size_t end_;
  size_t loop_begin_ = 0;  // Of the loop that it is in, or else the position.
  int64_t block_ = 0;
  double cost_done_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_CURSOR_H_
