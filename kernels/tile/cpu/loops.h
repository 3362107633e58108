// How a CPU's worker goes through a box: in plain nested loops.

#ifndef KERNELS_TILE_CPU_LOOPS_H_
#define KERNELS_TILE_CPU_LOOPS_H_

#include "kernels/tile/cpu/box.h"
#include "kernels/tile/cpu/line.h"

namespace tilepool::tile {

// Calls `visit(at)` at each point of `box` on `kAxes`, outermost first. On other axes `at` stays
// as given. With `kStrides`, it moves that far on each axis, by the axis's number.
template <List kAxes, List kStrides = List{}>
TILE_INLINE void ForEachPoint(const auto& box, auto at, auto visit) {
  if constexpr (kAxes.size == 0) {
    visit(at);
  } else {
    constexpr int kAxis = kAxes[0];
    constexpr int kStride = kStrides.size == 0 ? 1 : kStrides[kAxis];
    at[kAxis] = box[kAxis].begin;
    for (i64 left = box[kAxis].size(); left > 0; left -= kStride, at[kAxis] += kStride) {
      ForEachPoint<kAxes.Inner(), kStrides>(box, at, visit);
    }
  }
}

// Calls `visit(at, lanes, Fixed<n>())` for runs of n lines along `kAxis`: of `kLines` full ones
// while they fit, then of one masked line. The first lane of every line is in the box, so a load
// that is uniform along the line is safe. With `kLines` 0, all lines are masked: that is less code.
template <int kAxis, int kLines>
TILE_INLINE void ForEachRun(const auto& box, auto at, auto visit) {
  constexpr int kRun = kLines * kLanes;
  at[kAxis] = box[kAxis].begin;
  i64 left = box[kAxis].size();
  if constexpr (kLines > 0) {
    for (; left >= kRun; left -= kRun, at[kAxis] += kRun) visit(at, AllLanes(), Fixed<kLines>());
  }
  if constexpr (kLines == 1) {
    if (left > 0) visit(at, FirstLanes(left), Fixed<1>());
  } else {
    for (; left > 0; left -= kLanes, at[kAxis] += kLanes) visit(at, FirstLanes(left), Fixed<1>());
  }
}

// The same, where runs start on multiples of their length, a power of two. The compiler learns so,
// and with it which of a run's lines lie in one group.
template <int kAxis, int kLines>
TILE_INLINE void ForEachAlignedRun(const auto& box, auto at, auto visit) {
  constexpr i64 kRun = i64{kLines} * kLanes;
  const i64 end = box[kAxis].end;
  for (i64 next = box[kAxis].begin; next < end; next += kLanes) {
    if (next % kRun == 0) {
      for (i64 run = next / kRun; run < end / kRun; ++run) {
        at[kAxis] = run * kRun;
        visit(at, AllLanes(), Fixed<kLines>());
      }
      next = end / kRun * kRun;
      if (next == end) return;
    }
    at[kAxis] = next;
    visit(at, FirstLanes(end - next), Fixed<1>());
  }
}

// Calls `visit(at, lanes)` for each line of `box` on `kAxes`. With no axis, there is one lane.
template <List kAxes, bool kPeels>
TILE_INLINE void ForEachLine(const auto& box, auto start, auto visit) {
  if constexpr (kAxes.size == 0) {
    visit(start, FirstLanes(1));
  } else {
    ForEachPoint<kAxes.Outer()>(box, start, [&](auto row) TILE_LAMBDA {
      ForEachRun<kAxes.Last(), kPeels ? 1 : 0>(
          box, row, [&](auto at, auto lanes, auto) TILE_LAMBDA { visit(at, lanes); });
    });
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_LOOPS_H_
