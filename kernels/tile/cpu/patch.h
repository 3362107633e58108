// A **patch** holds an operand's values for one tile of results, padding included, so that a window
// can slide over it with no test and at constant offsets. Its Layout has:
//
//   kAxes        its dimensions, outermost first. It is evaluated in lines along the last
//   kDimensions  by axis, the dimension that it moves along, or -1. In `x[2 * p + r]`, both axes
//   move
//                along r, which then runs on past its extent
//   kSteps       by axis, how many elements a point on it moves
//   kStart       where it starts in the stage

#ifndef KERNELS_TILE_CPU_PATCH_H_
#define KERNELS_TILE_CPU_PATCH_H_

#include "kernels/tile/cpu/loops.h"
#include "kernels/tile/cpu/memory.h"

namespace tilepool::tile {

template <typename Plan, typename Layout>
class Patch {
 public:
  using Number = Plan::Monoid::Number;

  // While it stages each line, it asks for the one that is `ahead` of it.
  TILE_INLINE Patch(Plan& plan, const Box<Plan>& tile, const Point<Plan>& ahead, void* stage)
      : first_(static_cast<Number*>(stage) + Layout::kStart) {
    Box<Plan> box = tile;
    TILE_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      const i64 dimension = Layout::kDimensions[axis];
      if (dimension < 0 || dimension == axis) continue;
      const i64 multiple = Layout::kSteps[axis] / Layout::kSteps[dimension];
      box[dimension].end += Greatest(multiple, -multiple) * (tile[axis].size() - 1);
      if (multiple < 0) box[axis].begin = tile[axis].end - 1;
    }
    corner_ = CornerOf<Plan>(box);
    ForEachLine<Layout::kAxes, Plan::kPeels>(box, corner_, [&](auto at, auto lanes) TILE_LAMBDA {
      WriteLine(PlaceOf(at), plan.Operand(Layout(), at, lanes));
      TILE_UNROLL
      for (int axis = 0; axis < kRank; ++axis) at[axis] += ahead[axis];
      plan.Fetch(Layout(), at);
    });
  }

  [[nodiscard]] TILE_INLINE Number* PlaceOf(const Point<Plan>& at) const {
    Number* place = first_;
    TILE_UNROLL
    for (int axis = 0; axis < kRank; ++axis)
      place += (at[axis] - corner_[axis]) * Layout::kSteps[axis];
    return place;
  }

  // The values for the line of results whose first lane has the one at `place`.
  TILE_INLINE static Line<Number> Read(const Number* place) {
    if constexpr (OffsetOf(kLanes - 1) == 0) return Splat<Number>(*place);
    Line<Number> line = {};
    [&]<int... kPart>(Sequence<int, kPart...>) TILE_LAMBDA {
      ((line = TakeLanes<kPart>(line, ReadLine(place + (kPart * kLanes)), LaneNumbers())), ...);
    }(__make_integer_seq<Sequence, int, (OffsetOf(kLanes - 1) / kLanes) + 1>());
    return line;
  }

 private:
  static constexpr int kRank = Plan::kWhole.size;

  static constexpr int OffsetOf(int lane) {
    constexpr i64 kStep = Layout::kSteps[Plan::kLineAxis];
    if (Plan::kGroupAxis < 0) return lane * kStep;
    const i64 group = Plan::kTile[Plan::kGroupAxis];
    return (lane / group * kStep) + (lane % group * Layout::kSteps[Plan::kGroupAxis]);
  }

  // `line`, with the lanes whose values lie in line number `kPart` taken from there.
  template <int kPart, int... kLane>
  TILE_INLINE static Line<Number> TakeLanes(Line<Number> line, Line<Number> part,
                                            Sequence<int, kLane...>) {
    return __builtin_shufflevector(
        line, part,
        (OffsetOf(kLane) / kLanes == kPart ? kLanes + (OffsetOf(kLane) % kLanes) : kLane)...);
  }

  Number* first_;
  Point<Plan> corner_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_PATCH_H_
