// Which invocation a launch is at, on any device.
#ifndef SERVER_DEVICE_LAUNCH_CURSOR_H_
#define SERVER_DEVICE_LAUNCH_CURSOR_H_

#include <cstdint>

#include "core/executable/executable.h"
#include "server/device/device.h"

namespace tilepool {

// Goes round its loops, and past the invocations that this launch does not run.
class Cursor {
 public:
  // The executable must outlive it.
  Cursor(const Executable& executable, const Bindings& bindings);

  [[nodiscard]] bool done() const { return position_ == end_; }
  [[nodiscard]] size_t position() const { return position_; }

  // These need it not to be done.
  [[nodiscard]] const Invocation& invocation() const { return executable_.invocations[position_]; }
  [[nodiscard]] int64_t block_start() const;
  void Next();

  // Of the whole executable, when `part` of this invocation is done.
  [[nodiscard]] double Progress(double part) const;

 private:
  void Advance();
  void SkipIdle();

  const Executable& executable_;
  const bool saves_;
  size_t position_ = 0;
  size_t end_;
  size_t loop_begin_ = 0;  // Of the loop that it is in, or else the position.
  int64_t block_ = 0;
  double cost_done_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_CURSOR_H_
