// Attention's first product, and the scores that it comes to. They stay in the registers that the
// leaf has them in. The plan has:
//
//   Queries, Keys   the operands, as stage.h and fill.h describe them
//   ScoreLeaf       the leaf for Scoring<Plan>
//   Score           the score at a point, given the product there
//   Keeps           whether a point is kept
//   kKeepsSpans     whether a row that keeps two keys keeps all between them on the bounded axis,
//                   whatever the other key axes are. With no such axis, it keeps every key

#ifndef KERNELS_TILE_CUDA_SCORES_H_
#define KERNELS_TILE_CUDA_SCORES_H_

#include "kernels/tile/cuda/stage.h"
#include "kernels/tile/cuda/walk.h"

namespace tilepool::tile {

// The plan, as the first product's leaf sees it.
template <typename Plan>
struct Scoring : Plan {
  using Rows = Plan::Queries;
  using Columns = Plan::Keys;

  static constexpr int kPlaneColumns = Plan::kPlaneDepth;
  static constexpr int kPlaneDepth = Stage<Plan, Rows>::kDepth;
};

template <typename Plan>
class Scores : public Plan::ScoreLeaf {
 public:
  using Leaf = Plan::ScoreLeaf;
  using Number = Plan::Monoid::Number;

  // A whole warp makes it.
  TILE_INLINE Scores(Plan& plan, const Block<Plan>& block, const Walk<Plan>& walk)
      : end_(walk.end()) {
    if constexpr (Plan::kKeepsSpans && kAxis >= 0) FindSureKeys(plan, block.box.begin);
  }

  TILE_INLINE Number& At(int row, int key) { return this->sums[Leaf::IndexOf(row, key)]; }

  // Turns the products of the step at `step` into scores, with minus infinity where none is kept.
  TILE_INLINE void Evaluate(Plan& plan, const Point<Plan>& step) {
    ForEach(step, [&](Number& score, const Point<Plan>& at, bool)
                      TILE_LAMBDA { score = plan.Score(at, score); });
    if (KeepsAll(step)) return;
    ForEach(step, [&](Number& score, const Point<Plan>& at, bool inside) TILE_LAMBDA {
      score = (inside & plan.Keeps(at)) ? score : Number(-kInfinity);
    });
  }

 private:
  static constexpr int kAxis = Plan::kBoundedAxis;

  // Rows and keys beyond the share repeat one inside it.
  TILE_INLINE Point<Plan> RowAt(const Point<Plan>& corner, int row) const {
    return Clamped<Plan, Plan::Rows::kAxes>(
        Moved<Plan::Rows::kAxes, Plan::kBlock>(corner, Leaf::RowOf(row)), corner, end_);
  }

  TILE_INLINE void ForEach(const Point<Plan>& step, auto visit) {
    TILE_UNROLL
    for (int key = 0; key < Leaf::kWide; ++key) {
      const Point<Plan> at = Moved<Plan::kReduced, Plan::kBlock>(step, Leaf::ColumnOf(key));
      const Point<Plan> clamped = Clamped<Plan, Plan::kReduced>(at, step, end_);
      TILE_UNROLL
      for (int row = 0; row < Leaf::kTall; ++row)
        visit(At(row, key), RowAt(clamped, row), IsInside<Plan, Plan::kReduced>(at, end_));
    }
  }

  // The keys that all the warp's rows keep. Bounds may be wider than that, so their ends are tried.
  TILE_INLINE void FindSureKeys(Plan& plan, const Point<Plan>& corner) {
    sure_ = {.begin = 0, .end = end_[kAxis]};
    TILE_UNROLL
    for (int row = 0; row < Leaf::kTall; ++row) {
      Point<Plan> at = RowAt(corner, row);
      const auto keeps = [&](Index key) TILE_LAMBDA {
        at[kAxis] = key;
        return plan.Keeps(at);
      };
      const Reach reach = Reach::Of(plan, at, end_[kAxis]);
      const bool holds = reach.begin < reach.end && keeps(reach.begin) && keeps(reach.end - 1);
      sure_ = {.begin = Reach::Greater(sure_.begin, reach.begin),
               .end = Reach::Lesser(sure_.end, holds ? reach.end : 0)};
    }
    sure_ = {.begin = Uniform(AcrossThreads<kPlaneThreads>(sure_.begin, Reach::Greater)),
             .end = Uniform(AcrossThreads<kPlaneThreads>(sure_.end, Reach::Lesser))};
  }

  [[nodiscard]] TILE_INLINE bool KeepsAll(const Point<Plan>& step) const {
    constexpr int kLast = Plan::Keys::kWidth - 1;
    const Point<Plan> last = Moved<Plan::kReduced, Plan::kBlock>(step, kLast);
    bool all = Plan::kKeepsSpans && IsInside<Plan, Plan::kReduced>(last, end_);
    if constexpr (kAxis >= 0) all = all && step[kAxis] >= sure_.begin && last[kAxis] < sure_.end;
    return all;
  }

  Point<Plan> end_;
  Reach sure_ = {};
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SCORES_H_
