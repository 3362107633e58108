// A launch's counts, as Numbering asks for them. Each is a constant of the plan, or else, where
// that is -1, an argument.

#ifndef KERNELS_TILE_CUDA_GRID_H_
#define KERNELS_TILE_CUDA_GRID_H_

#include "kernels/tile/cuda/box.h"
#include "kernels/tile/numbering.h"

namespace tilepool::tile {

template <typename Plan>
class Grid {
 public:
  using Index = tile::Index;
  using Unsigned = decltype(Wrapping(Index{}));
  using Wide = u64;

  // `geometry` has the LaunchCounts, then an AxisCut for each axis.
  TILE_INLINE explicit Grid(const Argument* geometry)
      : counts_(reinterpret_cast<const LaunchCounts*>(geometry)),
        axes_(reinterpret_cast<const AxisCut*>(counts_ + 1)) {}

  template <i64 LaunchCounts::* kWhich>
  [[nodiscard]] TILE_INLINE Index Total() const {
    return Number<Plan::kLaunchCounts.*kWhich>(counts_->*kWhich);
  }
  TILE_INLINE Index Size(auto axis) const { return Number<Plan::kSizes[axis]>(axes_[axis].size); }
  TILE_INLINE Index Edge(auto axis) const { return Number<Plan::kEdges[axis]>(axes_[axis].edge); }
  TILE_INLINE Index Count(auto axis) const {
    return Number<Plan::kCounts[axis]>(axes_[axis].count);
  }
  TILE_INLINE Index Runs(auto axis) const { return Number<Plan::kRuns[axis]>(axes_[axis].runs); }
  TILE_INLINE static bool IsSplit(auto axis) { return Fixed<Plan::kRuns[axis]>() != 1; }
  TILE_INLINE static bool IsReversed(auto axis) { return Fixed<Plan::kReversed.Has(axis)>() != 0; }

  TILE_INLINE static bool swizzles() { return Fixed<Plan::kSwizzles>() != 0; }
  TILE_INLINE static bool is_stream_k() { return Fixed<Plan::kShared>() != 0; }
  [[nodiscard]] TILE_INLINE i64 steps_per_tile() const {
    if constexpr (Plan::kSharedAxis >= 0)
      return Count(Fixed<Plan::kSharedAxis>());
    else
      return 1;
  }

  TILE_INLINE static void ForEachResult(auto visit) {
    Unroll<kResults>([&](auto i) TILE_LAMBDA { visit(Fixed<kResults - 1 - i>()); });
  }
  TILE_INLINE static void ForEachReduced(auto visit) {
    Unroll<kRank - kResults>([&](auto i) TILE_LAMBDA { visit(Fixed<kRank - 1 - i>()); });
  }

  [[nodiscard]] TILE_INLINE Box<Plan> Whole() const {
    Box<Plan> box;
    Unroll<kRank>([&](auto axis) TILE_LAMBDA { box.end[axis] = Size(axis); });
    return box;
  }
  TILE_INLINE void Narrow(auto& share, auto axis, i64 begin, i64 end) const {
    if constexpr (Plan::kCounts[axis] != 1) {
      share.box.begin[axis] = static_cast<Index>(begin) * Edge(axis);
      if (end < Count(axis)) share.box.end[axis] = static_cast<Index>(end) * Edge(axis);
    }
  }
  TILE_INLINE void NarrowToRun(auto& share, auto axis, Index run, i64 begin, i64 end) const {
    share.run[axis] = run;
    Narrow(share, axis, begin, end);
  }
  TILE_INLINE void NarrowToSteps(auto& share, i64 begin, i64 end) const {
    if constexpr (Plan::kSharedAxis >= 0) Narrow(share, Fixed<Plan::kSharedAxis>(), begin, end);
  }

 private:
  static constexpr int kRank = Plan::kBlock.size;
  static constexpr int kResults = Plan::kResults.size;

  template <i64 kKnown>
  TILE_INLINE static Index Number(const i64& argument) {
    return static_cast<Index>(kKnown >= 0 ? kKnown : argument);
  }

  const LaunchCounts* counts_;
  const AxisCut* axes_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_GRID_H_
