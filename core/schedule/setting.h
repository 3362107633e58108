// What a kernel's cuts depend on besides the kernel.

#ifndef CORE_SCHEDULE_SETTING_H_
#define CORE_SCHEDULE_SETTING_H_

#include "core/schedule/target.h"

namespace tilepool {

inline constexpr int kMostLevels = 16;  // In a partitioning.

struct Setting {
  const Target& target;
  bool tf32 = false;  // Whether the request allows it.
};

}  // namespace tilepool

#endif  // CORE_SCHEDULE_SETTING_H_
