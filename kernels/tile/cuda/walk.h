// The steps that a block of a staged kernel takes: those of its share and its slice, less those in
// which none of its rows keeps a term. The plan has:
//
//   kBoundedAxis   -1, or an axis on which no term outside Bounds(at) is kept
//   kBoundsVary    whether those differ between the rows of a block

#ifndef KERNELS_TILE_CUDA_WALK_H_
#define KERNELS_TILE_CUDA_WALK_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/shared.h"

namespace tilepool::tile {

// `number`, combined over each `kThreads` neighbours in a warp, in all of them.
template <int kThreads>
TILE_INLINE auto AcrossThreads(auto number, auto combine) {
  TILE_UNROLL
  for (int distance = 1; distance < kThreads; distance *= 2)
    number = combine(number, __shfl_xor_sync(~0U, number, distance));
  return number;
}

// The first lane's. This tells the assembler that a warp goes one way, which wgmma needs.
TILE_INLINE auto Uniform(auto number) { return __shfl_sync(~0U, number, 0); }

// The coordinates [begin, end) on the bounded axis.
struct Reach {
  // Of one row, within [0, size).
  TILE_INLINE static Reach Of(auto& plan, const auto& at, Index size) {
    const Span bounds = plan.Bounds(at);
    return {.begin = static_cast<Index>(Least(Greatest(bounds.begin, 0), size)),
            .end = static_cast<Index>(Least(Greatest(bounds.end, 0), size))};
  }

  TILE_INLINE static Index Lesser(Index a, Index b) { return a < b ? a : b; }
  TILE_INLINE static Index Greater(Index a, Index b) { return a < b ? b : a; }

  Index begin;
  Index end;
};

// A whole warp makes it. All warps come to the same one, and so need not meet.
template <typename Plan>
class Walk {
 public:
  using Steps = Cursor<Plan, Plan::kReduced>;

  TILE_INLINE Walk(Plan& plan, const Cube<Plan, false>& cube, const Block<Plan>& block)
      : box_(block.box), first_(block.steps.begin), count_(static_cast<Index>(block.steps.size())) {
    if constexpr (Plan::kBoundedAxis >= 0) {
      const i64 all = Narrow(plan, cube, block) ? Steps::CountOf(box_) : 0;
      const i64 end = block.last ? all : Least(block.steps.end, all);
      count_ = Uniform(static_cast<Index>(Greatest(end - first_, 0)));
    }
  }

  [[nodiscard]] TILE_INLINE Steps steps() const { return {box_, first_}; }
  [[nodiscard]] TILE_INLINE Index count() const { return count_; }
  [[nodiscard]] TILE_INLINE const Point<Plan>& end() const { return box_.end; }

 private:
  // Cuts the box down by whole steps, so that what the plan knows of them holds. Returns whether
  // any are left. The cubes of `across` share those that are left, and not the whole axis.
  TILE_INLINE bool Narrow(Plan& plan, const Cube<Plan, false>& cube, const Block<Plan>& block) {
    constexpr Fixed<Plan::kBoundedAxis> kAxis;
    constexpr Index kEdge = Plan::kBlock[kAxis];
    constexpr bool kIsSplit = Plan::kRuns[kAxis] != 1;
    const Reach kept = ReachOfRows(plan, cube.Size(kAxis));
    const Index origin = kIsSplit ? 0 : box_.begin[kAxis];
    const Index limit = kIsSplit ? cube.Size(kAxis) : box_.end[kAxis];
    const Index begin = Reach::Greater(kept.begin, origin) - origin;
    const Index end = Reach::Lesser(kept.end, limit) - origin;
    if (begin >= end) return false;

    Index from = begin / kEdge;
    Index to = ((end - 1) / kEdge) + 1;
    if constexpr (kIsSplit) {
      const Index each = ((to - from - 1) / cube.Runs(kAxis)) + 1;
      from += block.run[kAxis] * each;
      if (from >= to) return false;
      to = Reach::Lesser(to, from + each);
    }
    box_.begin[kAxis] = origin + (from * kEdge);
    box_.end[kAxis] = to > (limit - origin) / kEdge ? limit : origin + (to * kEdge);
    return true;
  }

  TILE_INLINE Reach ReachOfRows(Plan& plan, Index size) const {
    if constexpr (!Plan::kBoundsVary) {
      return Reach::Of(plan, box_.begin, size);
    } else {
      constexpr u32 kRows = VolumeOf(Plan::Rows::kAxes, Plan::kBlock);
      Reach all = {.begin = size, .end = 0};
      TILE_UNROLL
      for (u32 first = 0; first < kRows; first += kPlaneThreads) {
        const Point<Plan> at = Moved<Plan::Rows::kAxes, Plan::kBlock>(
            box_.begin, first + (threadIdx.x % kPlaneThreads));
        const Reach row =
            Reach::Of(plan, Clamped<Plan, Plan::Rows::kAxes>(at, box_.begin, box_.end), size);
        if (row.begin < row.end)
          all = {.begin = Reach::Lesser(all.begin, row.begin),
                 .end = Reach::Greater(all.end, row.end)};
      }
      return {.begin = AcrossThreads<kPlaneThreads>(all.begin, Reach::Lesser),
              .end = AcrossThreads<kPlaneThreads>(all.end, Reach::Greater)};
    }
  }

  Box<Plan> box_;
  i64 first_;
  Index count_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_WALK_H_
