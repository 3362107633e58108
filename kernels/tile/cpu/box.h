// Points and boxes in a kernel's space.

#ifndef KERNELS_TILE_CPU_BOX_H_
#define KERNELS_TILE_CPU_BOX_H_

#include "kernels/tile/list.h"
#include "kernels/tile/step.h"

namespace tilepool::tile {

template <typename Plan>
using Point = ByAxis<i64, Plan::kWhole.size>;

template <typename Plan>
using Box = ByAxis<Span, Plan::kWhole.size>;

// A step's box. Where the plan knows that it covers a static axis, the compiler learns so too.
template <typename Plan>
TILE_INLINE Box<Plan> BoxOf(const Span* spans) {
  Box<Plan> box;
  TILE_UNROLL
  for (int axis = 0; axis < Plan::kWhole.size; ++axis) {
    box[axis] = Plan::kWhole[axis] < 0 ? spans[axis] : Span{.end = Plan::kWhole[axis]};
  }
  return box;
}

template <typename Plan>
TILE_INLINE Point<Plan> CornerOf(const auto& box) {
  Point<Plan> corner;
  TILE_UNROLL
  for (int axis = 0; axis < Plan::kWhole.size; ++axis) corner[axis] = box[axis].begin;
  return corner;
}

// The number of points that `box` has on `kAxes`.
template <List kAxes>
TILE_INLINE i64 VolumeOf(const auto& box) {
  i64 volume = 1;
  TILE_UNROLL
  for (int i = 0; i < kAxes.size; ++i) volume *= box[kAxes[i]].size();
  return volume;
}

// `box`, with its points on `kRun` all along the last of those axes, which runs on past its extent.
// The box must cover all of them but the first.
template <List kRun>
TILE_INLINE auto RunTogether(auto box) {
  if constexpr (kRun.size > 1) {
    box[kRun.Last()].end = VolumeOf<kRun>(box);
    TILE_UNROLL
    for (int i = 0; i + 1 < kRun.size; ++i) box[kRun[i]].end = box[kRun[i]].begin + 1;
  }
  return box;
}

// `span`, less what lies outside `bounds`. Its start moves by a multiple of `unit`.
TILE_INLINE Span Clip(Span span, Span bounds, i64 unit) {
  const Span both = {.begin = Greatest(span.begin, bounds.begin),
                     .end = Least(span.end, bounds.end)};
  if (both.begin >= both.end) return {.begin = span.begin, .end = span.begin};
  return {.begin = both.begin - ((both.begin - span.begin) % unit), .end = both.end};
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_BOX_H_
