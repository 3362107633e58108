// The partitionings that were measured to beat a formula's defaults.
#ifndef CORE_PLAN_TUNING_H_
#define CORE_PLAN_TUNING_H_

#include <map>
#include <string>

#include "core/kernel/kernel.h"
#include "core/space/partitioning.h"

namespace tilepool {

// By the key of the kernels that each is for. It changes how they are cut, and not what is fused.
using Tuning = std::map<std::string, Cuts>;

// Equal for kernels that one partitioning suits, as it does a model's layers: their family, axes
// and types are the same, and their extents are of one class.
std::string TuningKeyOf(const Kernel& kernel);

// Equal for extents that round up to the same power of two.
int ClassOf(int64_t extent);

}  // namespace tilepool

#endif  // CORE_PLAN_TUNING_H_
