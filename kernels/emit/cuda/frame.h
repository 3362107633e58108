// What the source of every CUDA kernel has, whatever its family.

#ifndef KERNELS_EMIT_CUDA_FRAME_H_
#define KERNELS_EMIT_CUDA_FRAME_H_

#include <string>
#include <string_view>

#include "core/schedule/cuda/schedule.h"
#include "kernels/emit/writers/plan_writer.h"

namespace tilepool {

// Adds the constants that kernels/tile/cuda/entry.h lists.
void AddGeometry(const GpuSchedule& schedule, const GpuNest& nest, PlanWriter& plan);

// Adds Write, for lines along `axis` or along none for -1. It takes a total unless the kernel is a
// map.
void AddWrite(const GpuSchedule& schedule, const GpuNest& nest, int axis, PlanWriter& plan);

// The whole source: `plan`, and for each pass an entry point that hands it to the function `family`
// of kernels/families/cuda/`header`.h.
std::string FrameSource(const GpuSchedule& schedule, const GpuNest& nest, const PlanWriter& plan,
                        std::string_view header, std::string_view family);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CUDA_FRAME_H_
