// Points and boxes in a kernel's space, and how a thread goes through them.
//
// A kernel defines TILE_INDEX, the type of coordinates, before it includes this.

#ifndef KERNELS_TILE_CUDA_BOX_H_
#define KERNELS_TILE_CUDA_BOX_H_

#include "kernels/tile/cuda/line.h"
#include "kernels/tile/list.h"
#include "kernels/tile/step.h"

namespace tilepool::tile {

using Index = TILE_INDEX;

template <typename Plan>
using Point = ByAxis<Index, Plan::kBlock.size>;

template <typename Plan>
struct Box {
  Point<Plan> begin;
  Point<Plan> end;
};

// Calls `visit(Fixed<axis>())` for each of `kAxes`, innermost first.
template <List kAxes>
TILE_INLINE void ForEachAxis(auto visit) {
  Unroll<kAxes.size>([&](auto i) TILE_LAMBDA { visit(Fixed<kAxes[kAxes.size - 1 - i]>()); });
}

// The number of points that a box with `edges` has on `axes`.
constexpr int VolumeOf(List axes, List edges) {
  i64 volume = 1;
  for (int i = 0; i < axes.size; ++i) volume *= edges[static_cast<int>(axes[i])];
  return static_cast<int>(volume);
}

// `at`, moved to point `number` of a row-major box that has `kEdges` on `kAxes`.
template <List kAxes, List kEdges>
TILE_INLINE auto Moved(auto at, u32 number) {
  ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
    constexpr u32 kEdge = kEdges[axis];
    at[axis] += static_cast<Index>(number % kEdge);
    number /= kEdge;
  });
  return at;
}

// Whether `at` is short of `end` on `kAxes`. The plan knows of axes on which no block overhangs.
template <typename Plan, List kAxes>
TILE_INLINE bool IsInside(const Point<Plan>& at, const Point<Plan>& end) {
  bool inside = true;
  ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
    if constexpr (!Plan::kEven.Has(axis)) inside &= at[axis] < end[axis];
  });
  return inside;
}

// `at`, with the coordinates of `corner` on those of `kAxes` on which it is not short of `end`.
template <typename Plan, List kAxes>
TILE_INLINE Point<Plan> Clamped(Point<Plan> at, const Point<Plan>& corner, const Point<Plan>& end) {
  ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
    if constexpr (!Plan::kEven.Has(axis)) at[axis] = at[axis] < end[axis] ? at[axis] : corner[axis];
  });
  return at;
}

// Calls `use(lanes)` with the lanes of the line at `at`, along `kAxis`, that are short of `end`.
// Its first lane must be.
template <typename Plan, int kAxis>
TILE_INLINE void WithLanes(const Point<Plan>& at, const Point<Plan>& end, auto use) {
  if constexpr (kAxis < 0) {
    use(FirstLanes(1));
  } else if constexpr (Plan::kWholeLines.Has(kAxis)) {
    use(AllLanes());
  } else if (end[kAxis] - at[kAxis] >= kLanes) {
    use(AllLanes());
  } else {
    use(FirstLanes(end[kAxis] - at[kAxis]));
  }
}

// Goes through a box in the plan's blocks, row-major on `kAxes`. An empty axis has one block.
template <typename Plan, List kAxes>
class Cursor {
 public:
  // Starts at block `number`.
  TILE_INLINE Cursor(const Box<Plan>& box, i64 number) : box_(box), at_(box.begin) {
    if (number == 0) return;
    ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
      constexpr Index kEdge = Plan::kBlock[axis];
      const i64 count = CountOn(box, axis);
      at_[axis] += static_cast<Index>(number % count) * kEdge;
      number /= count;
    });
  }

  TILE_INLINE static i64 CountOf(const Box<Plan>& box) {
    i64 count = 1;
    ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA { count *= CountOn(box, axis); });
    return count;
  }

  // The block's first point.
  [[nodiscard]] TILE_INLINE const Point<Plan>& at() const { return at_; }

  TILE_INLINE void Next() {
    bool carries = true;
    ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
      constexpr Index kEdge = Plan::kBlock[axis];
      if (carries) at_[axis] += kEdge;
      if constexpr (axis != kAxes[0]) {
        carries = carries && at_[axis] >= box_.end[axis];
        if (carries) at_[axis] = box_.begin[axis];
      }
    });
  }

 private:
  TILE_INLINE static Index CountOn(const Box<Plan>& box, auto axis) {
    constexpr Index kEdge = Plan::kBlock[axis];
    const Index size = box.end[axis] - box.begin[axis];
    return size <= kEdge ? 1 : ((size - 1) / kEdge) + 1;
  }

  Box<Plan> box_;
  Point<Plan> at_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_BOX_H_
