// A pairwise kernel's dots, and the scores that they come to. They stay in the registers that the
// leaf has them in. The plan has:
//
//   Number          f32 or f64
//   Queries, Keys   the first dot's operands, as stage.h and fill.h describe them
//   ScoreLeaf       the leaf for that dot's Scoring or Distancing
//   OtherQueries, OtherKeys, OtherLeaf   the same for a second dot, if there is one
//   Score           the score at a point, given the dots there and its key's kKeyNumbers numbers
//   Keeps           whether a point is kept. If the kernel has no values, it too is given the dots
//   kKeepsSpans     whether a row that keeps two keys keeps all between them on the bounded axis,
//                   whatever the other key axes are. With no such axis, it keeps every key

#ifndef KERNELS_TILE_CUDA_SCORES_H_
#define KERNELS_TILE_CUDA_SCORES_H_

#include "kernels/tile/cuda/stage.h"
#include "kernels/tile/cuda/walk.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// The plan, as a dot's leaf sees it.
template <typename Plan, typename Queries, typename Keys>
struct Scoring : Plan {
  using Monoid = Sum<typename Plan::Number>;
  using Rows = Queries;
  using Columns = Keys;
  static constexpr int kPlaneColumns = Plan::kPlaneDepth;
  static constexpr int kPlaneDepth = Stage<Plan, Rows>::kDepth;
};

// The same for a sum of squared differences, or else of absolute ones.
template <typename Plan, typename Queries, typename Keys, bool kSquared>
struct Distancing : Scoring<Plan, Queries, Keys> {
  static constexpr bool kSquares = kSquared;
};

template <typename Plan>
concept HasTwoDots = requires { typename Plan::OtherLeaf; };
template <typename Plan>
concept HasValues = requires { typename Plan::Values; };
template <typename Plan>
concept HasOwnValues = HasValues<Plan> && !requires { typename Plan::Values::SameAs; };
template <typename Plan>
concept HasTwoSums = requires { typename Plan::OtherValues; };

// Where the stages are: the queries', then `kStages` of keys and values.
template <typename Plan>
class PairwiseStages {
  template <typename Operand>
  static constexpr u32 kRoom = Stage<Plan, Operand>::kRoom;

  static constexpr u32 RoomOfQueries() {
    if constexpr (HasTwoDots<Plan>)
      return kRoom<typename Plan::Queries> + kRoom<typename Plan::OtherQueries>;
    return kRoom<typename Plan::Queries>;
  }
  static constexpr u32 RoomOfKeys() {
    if constexpr (HasTwoDots<Plan>)
      return kRoom<typename Plan::Keys> + kRoom<typename Plan::OtherKeys>;
    return kRoom<typename Plan::Keys>;
  }
  static constexpr u32 RoomOfStep() {
    if constexpr (HasOwnValues<Plan>) return RoomOfKeys() + kRoom<typename Plan::Values>;
    return RoomOfKeys();
  }

 public:
  static constexpr u32 kBytes = RoomOfQueries() + (Plan::kStages * RoomOfStep());

  template <typename Operand>
  TILE_INLINE static u32 Of(Operand, u32 number) {
    const u32 step = SharedMemory() + RoomOfQueries() + (number * RoomOfStep());
    if constexpr (requires { typename Operand::SameAs; }) {
      return Of(typename Operand::SameAs(), number);
    } else if constexpr (kSame<Operand, typename Plan::Queries>) {
      return SharedMemory();
    } else if constexpr (kSame<Operand, typename Plan::Keys>) {
      return step;
    } else if constexpr (requires { requires kSame<Operand, typename Plan::OtherQueries>; }) {
      return SharedMemory() + kRoom<typename Plan::Queries>;
    } else if constexpr (requires { requires kSame<Operand, typename Plan::OtherKeys>; }) {
      return step + kRoom<typename Plan::Keys>;
    } else {
      return step + RoomOfKeys();
    }
  }
};

template <typename Plan>
struct OtherDot {
  TILE_INLINE void Take(u32 /*stage*/) {}
  TILE_INLINE static Plan::Number At(int /*index*/) { return 0; }
};

template <HasTwoDots Plan>
struct OtherDot<Plan> : Plan::OtherLeaf {
  TILE_INLINE static Plan::OtherLeaf::Operands OperandsIn(u32 stage) {
    return {.rows = PairwiseStages<Plan>::Of(typename Plan::OtherQueries(), 0),
            .columns = PairwiseStages<Plan>::Of(typename Plan::OtherKeys(), stage)};
  }
  TILE_INLINE void Take(u32 stage) {
    this->Clear();
    this->Multiply(OperandsIn(stage));
  }
  [[nodiscard]] TILE_INLINE Plan::Number At(int index) const { return this->sums[index]; }
};

template <typename Plan>
class Scores : public Plan::ScoreLeaf {
 public:
  using Leaf = Plan::ScoreLeaf;
  using Number = Plan::Number;

  // A whole warp makes it.
  TILE_INLINE Scores(Plan& plan, const Block<Plan>& block, const Walk<Plan>& walk)
      : end_(walk.end()) {
    if constexpr (Plan::kKeepsSpans && kAxis >= 0) FindSureKeys(plan, block.box.begin);
  }

  TILE_INLINE Number& At(int row, int key) { return this->sums[Leaf::IndexOf(row, key)]; }

  // The first dot's operands in a stage.
  TILE_INLINE static Leaf::Operands OperandsIn(u32 stage) {
    return {.rows = SharedMemory(),
            .columns = PairwiseStages<Plan>::Of(typename Plan::Keys(), stage)};
  }

  // Finds the dots, with a leaf that does not run by itself.
  TILE_INLINE void Take(u32 stage) {
    this->Clear();
    this->Multiply(OperandsIn(stage));
    other.Take(stage);
  }

  // Turns the dots of the step at `step` into scores, with `masked` where none is kept. Shared
  // memory has the step's key numbers at `numbers`.
  TILE_INLINE void Evaluate(Plan& plan, const Point<Plan>& step, Number masked = -kInfinity,
                            u32 numbers = 0) {
    Number of_key[2][Greatest(Plan::kKeyNumbers, 1)] = {};
    ForEach(step, [&](int row, int key, const Point<Plan>& at, bool) TILE_LAMBDA {
      if constexpr (Plan::kKeyNumbers > 0) {
        if (row == 0 && key % 2 == 0) ReadNumbers(numbers, key, of_key);
      }
      const int index = Leaf::IndexOf(row, key);
      const auto score = plan.Score(at, this->sums[index], other.At(index), of_key[key % 2]);
      if constexpr (HasTwoSums<Plan>) {
        this->sums[index] = score[0];
        other.sums[index] = score[1];
      } else {
        this->sums[index] = score;
      }
    });
    if (KeepsAll(step)) return;
    ForEach(step, [&](int row, int key, const Point<Plan>& at, bool inside) TILE_LAMBDA {
      const int index = Leaf::IndexOf(row, key);
      const bool kept = inside & plan.Keeps(at);
      this->sums[index] = kept ? this->sums[index] : masked;
      if constexpr (HasTwoSums<Plan>) other.sums[index] = kept ? other.sums[index] : masked;
    });
  }

  // Calls `visit(row, at, dot, other_dot, kept)` for each of this thread's pairs. Those of a row
  // come in the order of their keys.
  TILE_INLINE void ForEachPair(Plan& plan, const Point<Plan>& step, auto visit) {
    ForEach(step, [&](int row, int key, const Point<Plan>& at, bool inside) TILE_LAMBDA {
      const int index = Leaf::IndexOf(row, key);
      const Number dot = this->sums[index];
      visit(row, at, dot, other.At(index), inside & plan.Keeps(at, dot, other.At(index)));
    });
  }

  OtherDot<Plan> other;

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
        visit(row, key, RowAt(clamped, row), IsInside<Plan, Plan::kReduced>(at, end_));
    }
  }

  // Of a key and its neighbour.
  TILE_INLINE static void ReadNumbers(u32 numbers, int key, auto& of_key) {
    TILE_UNROLL
    for (int i = 0; i < Plan::kKeyNumbers; ++i) {
      const Bits<8> pair =
          ReadSharedPair(numbers + (4 * ((i * Plan::Keys::kWidth) + Leaf::ColumnOf(key))));
      of_key[0][i] = FieldOf<f32>(pair.words, 0);
      of_key[1][i] = FieldOf<f32>(pair.words, 1);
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
