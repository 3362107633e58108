// Chooses the threads of the kernels whose terms have an order: scans, sorts and tallies.

#ifndef CORE_SCHEDULE_CUDA_ORDERED_H_
#define CORE_SCHEDULE_CUDA_ORDERED_H_

#include <cstdint>
#include <optional>

#include "core/schedule/cuda/choice.h"
#include "core/schedule/cuda/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Nothing for a kernel of another family. Stated planes and units have no say.
std::optional<Choice> ChooseOrdered(const GpuSchedule& schedule, const Partitioning& given,
                                    const Gpu& gpu);

// What a cube of such a kernel needs of shared memory, and puts aside of a block that is under way.
int64_t OrderedSharedBytes(const Kernel& kernel, const GpuNest& nest);
int64_t OrderedRecordBytes(const Kernel& kernel, const GpuNest& nest);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_ORDERED_H_
