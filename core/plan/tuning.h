// The partitionings that were measured to beat a formula's defaults.

#ifndef CORE_PLAN_TUNING_H_
#define CORE_PLAN_TUNING_H_

#include <map>

#include "core/space/level.h"

namespace tilepool {

// By the statement's number. Each is taken as if it were stated, unless another is.
using Tuning = std::map<int, Cuts>;

}  // namespace tilepool

#endif  // CORE_PLAN_TUNING_H_
