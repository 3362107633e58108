// What the source of every CPU kernel has, whatever its family.

#ifndef KERNELS_EMIT_CPU_FRAME_H_
#define KERNELS_EMIT_CPU_FRAME_H_

#include <string>
#include <string_view>

#include "core/plan/kernel.h"
#include "kernels/emit/plan_writer.h"

namespace tilepool {

// Adds the constants that kernels/tile/cpu/entry.h lists.
void AddNest(const Kernel& kernel, PlanWriter& plan);

// The whole source: `plan`, and an entry point that hands it to the function `family` of
// kernels/families/cpu/`header`.h.
std::string FrameSource(const Kernel& kernel, int lanes, const PlanWriter& plan,
                        std::string_view header, std::string_view family);

// Makes `writer` prefetch the lines of those of `loads` that are contiguous.
// `loops` are those in which they are read.
void AddPrefetches(const Kernel& kernel, absl::Span<const NodeId> loads, const AxisOrder& loops,
                   LineWriter& writer);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_FRAME_H_
