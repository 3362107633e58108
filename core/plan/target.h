// What the planner knows of a device.

#ifndef CORE_PLAN_TARGET_H_
#define CORE_PLAN_TARGET_H_

#include <cstdint>
#include <string>

#include "core/space/launcher.h"

namespace tilepool {

struct Target {
  std::string name = "cpu";
  int workers = 1;     // How many cubes run at once.
  int lanes = 4;       // In a line. One of 32-bit values fills a register.
  int registers = 16;  // Vector registers that a unit has.
  int64_t stage_cache_bytes = int64_t{512} << 10;  // The cache that a worker has to itself.
  int64_t shared_cache_bytes = int64_t{8} << 20;   // The last cache before memory.
  // The dot-product instructions that the mma leaf can use.
  bool dots_bf16 = false;
  bool dots_int8 = false;

  [[nodiscard]] DeviceLimits limits() const {
    DeviceLimits limits{.name = name, .leaves = {Leaf::kFma}};
    if (dots_bf16 || dots_int8) limits.leaves.push_back(Leaf::kMma);
    return limits;
  }
};

}  // namespace tilepool

#endif  // CORE_PLAN_TARGET_H_
