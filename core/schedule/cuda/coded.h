// Sizes a product of 4-bit weights and a few rows of activations, which skips the stages.

#ifndef CORE_SCHEDULE_CUDA_CODED_H_
#define CORE_SCHEDULE_CUDA_CODED_H_

#include <optional>

#include "core/schedule/cuda/choice.h"
#include "core/schedule/target.h"

namespace tilepool {

// Nothing if the kernel is no such product, or the request states what only stages can follow.
std::optional<Choice> ChooseCoded(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_CODED_H_
