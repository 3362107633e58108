// Where the sums of a step's results wait between steps, and how they leave.

#ifndef KERNELS_TILE_CPU_ACCUMULATOR_H_
#define KERNELS_TILE_CPU_ACCUMULATOR_H_

#include "kernels/tile/cpu/box.h"
#include "kernels/tile/cpu/loops.h"
#include "kernels/tile/long_sum.h"
#include "kernels/tile/siblings.h"
#include "kernels/tile/step.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

// Row-major over the box, with the results in `kOrder`. The innermost `kRowAxes` of them
// make a row, which is padded to a multiple of `kRowMultiple`.
template <typename Plan, int kRowAxes = 0, int kRowMultiple = 1, List kOrder = Plan::kResults>
class Accumulator {
 public:
  using Monoid = Collapsed<typename Plan::Monoid>::Type;
  using Number = Monoid::Number;
  using Total = Monoid::Total;

  TILE_INLINE Accumulator(const Step& step, const Box<Plan>& box) : step_(step), box_(box) {
    i64 stride = 1;
    TILE_UNROLL
    for (int i = kOrder.size - 1; i >= 0; --i) {
      strides_[kOrder[i]] = stride;
      stride *= box[kOrder[i]].size();
      if (i == kOrder.size - kRowAxes) stride = Pieces(stride, kRowMultiple) * kRowMultiple;
    }
  }

  // Adds `totals` to the sums of the line of results at `at`.
  TILE_INLINE void Add(const Point<Plan>& at, Total totals, auto lanes) const {
    const i64 index = IndexOf(at);
    if (!step_.first) totals = Monoid::Combine(Read(step_.accumulator, index, lanes), totals);
    Write(index, totals, lanes);
  }

  // Makes them the sums of no terms.
  TILE_INLINE void Clear() const {
    for (i64 index = 0; index < step_.accumulator_elements; index += kLanes)
      Write(index, Monoid::Identity(), AllLanes());
  }

  // Adds the partial sums of a split, always in the same order.
  TILE_INLINE void Merge() const {
    for (i64 partial = 1; partial <= step_.partials; ++partial) {
      const void* other =
          static_cast<const u8*>(step_.accumulator) + (partial * step_.partial_bytes);
      for (i64 index = 0; index < step_.accumulator_elements; index += kLanes) {
        const Total totals = Monoid::Combine(Read(step_.accumulator, index, AllLanes()),
                                             Read(other, index, AllLanes()));
        Write(index, totals, AllLanes());
      }
    }
  }

  // Passes the sums through the epilogue, and stores the results. The axes `kRun` lie end to end.
  template <List kRun = List{}>
  TILE_INLINE void Drain(Plan& plan) const {
    ForEachLine<kOrder, Plan::kPeels>(
        RunTogether<kRun>(box_), Point<Plan>(), [&](auto at, auto lanes) TILE_LAMBDA {
          plan.Write(at, lanes, step_.streams,
                     Monoid::Result(Read(step_.accumulator, IndexOf(at), lanes)));
        });
  }

 private:
  static constexpr bool kHasSiblings = requires { Monoid::kMembers; };
  static constexpr bool kHasPositions = !kSame<Total, Line<Number>>;

  [[nodiscard]] TILE_INLINE i64 IndexOf(const Point<Plan>& at) const {
    i64 index = 0;
    TILE_UNROLL
    for (int i = 0; i < kOrder.size; ++i) {
      const i64 axis = kOrder[i];
      index += (at[axis] - box_[axis].begin) * strides_[axis];
    }
    return index;
  }

  // Siblings' totals or positions, where there are any, follow all the values.
  TILE_INLINE Total Read(const void* accumulator, i64 index, auto lanes) const {
    const auto* values = static_cast<const Number*>(accumulator);
    if constexpr (kHasSiblings) {
      return ForEachMember<Monoid::kMembers>([&](int i) TILE_LAMBDA {
        return ReadLine(values + (i * step_.accumulator_elements) + index, lanes);
      });
    } else if constexpr (kHasPositions) {
      const auto* positions =
          reinterpret_cast<const Monoid::Position*>(values + step_.accumulator_elements);
      return {.value = ReadLine(values + index, lanes),
              .position = ReadLine(positions + index, lanes)};
    } else {
      return ReadLine(values + index, lanes);
    }
  }

  TILE_INLINE void Write(i64 index, Total totals, auto lanes) const {
    auto* values = static_cast<Number*>(step_.accumulator);
    if constexpr (kHasSiblings) {
      TILE_UNROLL
      for (int i = 0; i < Monoid::kMembers; ++i)
        WriteLine(values + (i * step_.accumulator_elements) + index, totals[i], lanes);
    } else if constexpr (kHasPositions) {
      WriteLine(values + index, totals.value, lanes);
      WriteLine(reinterpret_cast<Monoid::Position*>(values + step_.accumulator_elements) + index,
                totals.position, lanes);
    } else {
      WriteLine(values + index, totals, lanes);
    }
  }

  Step step_;
  Box<Plan> box_;
  Point<Plan> strides_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_ACCUMULATOR_H_
