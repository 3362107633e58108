#include "core/schedule/cuda/lanes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/schedule/cuda/alignment.h"

namespace tilepool {

void FitLanes(const GpuSchedule& schedule, TensorAccess largest, int64_t most, int64_t edge,
              GpuNest& nest) {
  const auto lanes = std::bit_floor(
      static_cast<unsigned>(std::clamp<int64_t>(most, 1, kLineBits / BitsOf(largest.dtype))));
  nest.lanes = static_cast<int>(std::gcd(int64_t{lanes}, edge));
  nest.aligned = Only(nest.in_place().line_axis);
  nest.lanes = Alignment(schedule, nest, nest.in_place().line_axis)
                   .MultipleOf(largest.slot, largest.dtype, largest.position);
}

}  // namespace tilepool
