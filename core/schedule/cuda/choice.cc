#include "core/schedule/cuda/choice.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/arithmetic.h"

namespace tilepool {

std::vector<int64_t> NominalExtents(const Kernel& kernel) {
  constexpr int64_t kMiddling = 256;
  constexpr int64_t kLarge = 8192;
  std::vector<int64_t> extents;
  for (const GraphAxis& axis : kernel.graph.axes()) {
    int64_t extent = std::max<int64_t>(axis.typical(), 1);
    if (axis.is_dynamic() && extent > kMiddling)
      extent =
          axis.variation != Variation::kOpen && axis.extent < 4 * kMiddling ? kMiddling : kLarge;
    extents.push_back(extent);
  }
  return extents;
}

int64_t ProductOn(const std::vector<int64_t>& edges, const AxisOrder& axes) {
  int64_t product = 1;
  for (const int axis : axes) product = SaturatingMultiply(product, edges[axis]);
  return product;
}

int64_t BlocksOn(const Kernel& kernel, const std::vector<int64_t>& block, const AxisOrder& axes) {
  int64_t blocks = 1;
  for (const int axis : axes) {
    const int64_t extent = std::max<int64_t>(kernel.graph.axes()[axis].extent, 1);
    blocks = SaturatingMultiply(blocks, CeilDivide(extent, block[axis]));
  }
  return blocks;
}

void DoubleBlock(std::vector<int64_t>& block, const std::vector<int64_t>& extents,
                 const AxisOrder& axes, int64_t least, int64_t most) {
  const auto padding = [&](int axis) {
    return static_cast<double>(RoundUp(extents[axis], 2 * block[axis])) /
           static_cast<double>(RoundUp(extents[axis], block[axis]));
  };
  while (!axes.empty() && ProductOn(block, axes) < std::max(least, most)) {
    const int axis = std::ranges::min(std::views::reverse(axes), {}, padding);
    if (ProductOn(block, axes) >= least && padding(axis) >= 2) return;
    block[axis] *= 2;
  }
}

void TakePart(const std::vector<int64_t>& block, const AxisOrder& axes, int64_t points,
              OptionalEdges& edges) {
  for (const int axis : std::views::reverse(axes)) {
    edges[axis] = std::min(points, block[axis]);
    points /= edges[axis];
  }
}

int64_t MostOf(const GraphAxis& axis) {
  return axis.is_dynamic() ? PowerOfTwoFrom(axis.extent) : axis.extent;
}

int64_t PowerOfTwoFrom(int64_t count) {
  return static_cast<int64_t>(
      std::bit_ceil(static_cast<uint64_t>(std::min(count, int64_t{1} << 40))));
}

}  // namespace tilepool
