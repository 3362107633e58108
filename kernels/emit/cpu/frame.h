// What the source of every CPU kernel has, whatever its family.

#ifndef KERNELS_EMIT_CPU_FRAME_H_
#define KERNELS_EMIT_CPU_FRAME_H_

#include <string>
#include <string_view>

#include "core/schedule/cpu/schedule.h"
#include "kernels/emit/writers/plan_writer.h"

namespace tilepool {

// Adds the constants that kernels/tile/cpu/entry.h lists.
void AddNest(const CpuSchedule& schedule, PlanWriter& plan);

// The whole source: `plan`, and an entry point that hands it to the function `family` of
// kernels/families/cpu/`header`.h.
std::string FrameSource(const CpuSchedule& schedule, int lanes, const PlanWriter& plan,
                        std::string_view header, std::string_view family);

// Adds Write, for lines along the last of `order`. It takes a total if the kernel has a reduction.
void AddWrite(const CpuSchedule& schedule, const AxisOrder& order, int lanes, PlanWriter& plan);

// The address of `load`, for a writer whose lines run along no axis.
std::string DefineAddress(const Node& load, LineWriter& writer);

// The axis that lines run along, or -1.
inline int LineOf(const AxisOrder& order) { return order.empty() ? -1 : order.back(); }

// Makes `writer` call the prefetching `function` for a line of `dtype` at `address`. One of 64-bit
// elements covers two cache lines, and a processor that is told of only one stalls on the other.
void AddPrefetch(std::string_view function, std::string_view address, Dtype dtype,
                 LineWriter& writer);

// Makes `writer` prefetch the lines of those of `loads` that are contiguous.
// `loops` are those in which they are read.
void AddPrefetches(const CpuSchedule& schedule, absl::Span<const NodeId> loads,
                   const AxisOrder& loops, LineWriter& writer);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_FRAME_H_
