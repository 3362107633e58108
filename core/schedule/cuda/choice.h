// What the planner answers to the cuts that a request states for a GPU.

#ifndef CORE_SCHEDULE_CUDA_CHOICE_H_
#define CORE_SCHEDULE_CUDA_CHOICE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/schedule/cuda/schedule.h"
#include "core/schedule/stated.h"

namespace tilepool {

// The levels that suit a nest, for those that the request leaves out.
struct Choice {
  GpuNest nest;
  OptionalEdges outer;  // Of the cubes on result axes, and of the walk on reduced ones.
  OptionalEdges planes;
  OptionalEdges units;
  int64_t splits = 1;  // How many cubes should share each tile's walk.
};

// What stands for each extent in choices that shape the source. Dynamic ones fall into a few
// classes.
std::vector<int64_t> NominalExtents(const Kernel& kernel);

// The product of `edges` on `axes`, or kTooMany.
int64_t ProductOn(const std::vector<int64_t>& edges, const AxisOrder& axes);

// How many of the nest's blocks cover the kernel's actual extents on `axes`, or kTooMany.
int64_t BlocksOn(const Kernel& kernel, const std::vector<int64_t>& block, const AxisOrder& axes);

// Doubles `block` on `axes` up to `least` points, then up to `most` while that covers more of
// `extents`. It always doubles the axis that this pads least.
void DoubleBlock(std::vector<int64_t>& block, const std::vector<int64_t>& extents,
                 const AxisOrder& axes, int64_t least, int64_t most);

// Gives `edges`, on `axes`, those of the first `points` points of `block`.
void TakePart(const std::vector<int64_t>& block, const AxisOrder& axes, int64_t points,
              OptionalEdges& edges);

// The most points that a kernel must serve on `axis`: of a dynamic one, a power of two.
int64_t MostOf(const GraphAxis& axis);

// The least power of two that is at least `count`, up to 2 to the 40.
int64_t PowerOfTwoFrom(int64_t count);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_CHOICE_H_
