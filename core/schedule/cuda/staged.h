// Sizes a staged contraction: its block, its planes and its stages.

#ifndef CORE_SCHEDULE_CUDA_STAGED_H_
#define CORE_SCHEDULE_CUDA_STAGED_H_

#include <optional>

#include "absl/status/statusor.h"
#include "core/schedule/cuda/choice.h"
#include "core/schedule/setting.h"

namespace tilepool {

// Nothing if the kernel is better done in place, or if only that way can follow the stated levels.
// FAILED_PRECONDITION if those need more than the device has, or a leaf that cannot do the kernel.
absl::StatusOr<std::optional<Choice>> ChooseStaged(GpuSchedule& schedule, GpuNest nest,
                                                   const Stated& stated, const Setting& setting,
                                                   const Gpu& gpu);

// That each thread of a contraction's planes needs.
int RegistersOfProduct(const GpuNest& nest, const GpuStaging& staging);

// What both operands' stages take for one step, or kTooMany.
int64_t StepBytesOf(const GpuNest& nest, const GpuStaging& staging);

// What a block's sums take when they are put aside, once planes have folded theirs.
int64_t SumsBytesOf(const Kernel& kernel, const GpuNest& nest, const GpuStaging& staging);

// The shared memory through which planes fold their sums, and warps drain them.
int64_t DrainBytesOf(const Kernel& kernel, const GpuNest& nest, const GpuStaging& staging);

// The shared memory that each of `resident` cubes on a multiprocessor can have.
int64_t SharedRoomOf(const Gpu& gpu, int resident);

// Gives a staged kernel's reduction the bounds that its batches and rows put on its walk.
void BoundWalk(GpuSchedule& schedule, const GpuNest& nest, const GpuStaging& staging);

// The refusal of a partitioning that needs `bytes` of shared memory.
absl::Status TooMuchSharedMemory(int64_t bytes, const Target& target, const Gpu& gpu);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_STAGED_H_
