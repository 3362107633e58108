// The scores of a pairwise kernel that has many rows. They never leave the cache.
//
// They are computed transposed, with a line of rows for each key. So what becomes of them never
// crosses lanes, and only the queries have to be rearranged, once. The plan has what paired_rows.h
// lists, and:
//
//   kDots, FirstDot, SecondDot   one or two structs, each with:
//     Leaf, kDepth               from leaves.h, and the axes that it sums along
//     kPitch                     of a staged key: room for the depth in whole lines, and one more
//   kBlockKeys                   of the register block
//   Queries, Keys                a line of each for a dot, along its depth
//   Score                        from a line of each dot: the scores, and where they are kept

#ifndef KERNELS_TILE_CPU_SCORES_H_
#define KERNELS_TILE_CPU_SCORES_H_

#include "kernels/tile/cpu/amx.h"
#include "kernels/tile/cpu/leaves.h"
#include "kernels/tile/cpu/paired_rows.h"
#include "kernels/tile/cpu/screen.h"
#include "kernels/tile/cpu/stage.h"

namespace tilepool::tile {

// One dot's staged operands, and its results for a group of rows and a run of keys.
template <typename Plan, typename Dot>
class Dots {
 public:
  using Number = Plan::Number;
  using Leaf = Dot::Leaf;

  static constexpr int kGroup = Plan::kGroup;
  static constexpr int kLines = kGroup / kLanes;
  // The last block of keys may overhang the run. What it gives there is never used.
  static constexpr int kRoom = Plan::kRun + Plan::kBlockKeys;

  TILE_INLINE Dots(const Box<Plan>& box, Number* queries, Number* scratch)
      : box_(box),
        depth_(Pieces(VolumeOf<Dot::kDepth>(box), Leaf::kPerWord) + kExtraWords),
        queries_(queries),
        results_(scratch),
        keys_(scratch + (kRoom * kGroup)) {}

  [[nodiscard]] TILE_INLINE Number* QueriesOf(i64 row) const {
    return queries_ + (row / kGroup * kGroup * Pieces(depth_, kLanes) * kLanes);
  }
  [[nodiscard]] TILE_INLINE Number* At(i64 key, int line = 0) const {
    return results_ + (key * kGroup) + (line * kLanes);
  }
  [[nodiscard]] TILE_INLINE Number* end_of_scratch() const { return keys_ + (kRoom * Dot::kPitch); }

  TILE_INLINE void StageQueries(Plan& plan, const PairedRows<Plan>& rows) const {
    const auto queries = [&](auto at, auto lanes)
                             TILE_LAMBDA { return Leaf::Column(plan.Queries(Dot(), at, lanes)); };
    for (i64 row = 0; row < rows.height(); row += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) Stage(queries, rows.RowAt(row + lane), lane, false);
      TransposeStrip(keys_, Fixed<Dot::kPitch>(), depth_, QueriesOf(row) + (row % kGroup),
                     Fixed<kGroup>());
    }
  }

  TILE_INLINE void StageKeys(Plan& plan, Point<Plan> at, i64 count) const {
    const auto keys = [&](auto here, auto lanes)
                          TILE_LAMBDA { return Leaf::Row(plan.Keys(Dot(), here, lanes)); };
    for (i64 key = 0; key < count; ++key, ++at[Plan::kKeys.Last()]) Stage(keys, at, key, true);
    if constexpr (!kUsesAmx) Clear(keys_ + (count * Dot::kPitch), Plan::kBlockKeys * Dot::kPitch);
  }

  // For the group at `row`, and `count` of the staged keys from `first` on.
  TILE_INLINE void Multiply(i64 row, i64 first, i64 count) const {
    const Number* keys = keys_ + (first * Dot::kPitch);
    for (i64 key = 0; key < count; key += Plan::kBlockKeys, keys += Plan::kBlockKeys * Dot::kPitch)
      MultiplyBlock(QueriesOf(row), keys, At(key));
  }

  // A line of results as its score takes it. A screen's are only lower bounds.
  [[nodiscard]] TILE_INLINE Line<Number> Read(i64 key, int line) const {
    if constexpr (Screens<Leaf>) return Leaf::LowerBound(ReadLine(At(key, line)));
    return ReadLine(At(key, line));
  }
  // For a screen, the distances of a staged key from the line of rows at `row`.
  [[nodiscard]] TILE_INLINE Line<Number> Measure(i64 row, i64 key) const {
    return Leaf::Measure(keys_ + (key * Dot::kPitch), QueriesOf(row) + (row % kGroup), kGroup,
                         depth_ - kExtraWords);
  }

 private:
  static constexpr bool kUsesAmx = Leaf::kWordsAtOnce > 1;
  static constexpr int kExtraWords = Screens<Leaf> ? ScreenLeaf<Number>::kExtraWords : 0;

  TILE_INLINE void Stage(auto operand, const Point<Plan>& at, i64 place, bool is_key) const {
    Number* to = keys_ + (place * Dot::kPitch);
    Evaluate<Dot::kDepth, Plan::kPeels>(operand, box_, at, reinterpret_cast<Leaf::Element*>(to));
    if constexpr (kUsesAmx) WriteLine(to + depth_, Line<Number>{});  // To whole tiles of depth.
    if constexpr (Screens<Leaf>) Leaf::Extend(to, depth_ - kExtraWords, is_key);
  }

  TILE_INLINE void MultiplyBlock(const Number* queries, const Number* keys, Number* results) const
    requires kUsesAmx
  {
    MultiplyAmxTiles<Leaf, Plan::kBlockKeys / kLanes, kLines, Number>(
        AmxTilesOf(keys, Dot::kPitch), AmxTilesOf<const Number, kGroup>(queries),
        Pieces(depth_, kLanes), AmxTilesOf<Number, kGroup>(results), true, [] {});
  }

  TILE_INLINE void MultiplyBlock(const Number* queries, const Number* keys, Number* results) const {
    Line<Number> dots[Plan::kBlockKeys][kLines] = {};
    AddProducts<Leaf>(
        dots, depth_, [&](int k, i64 d) TILE_LAMBDA { return keys[(k * Dot::kPitch) + d]; },
        [&](i64 d, int line)
            TILE_LAMBDA { return ReadLine(queries + (d * kGroup) + (line * kLanes)); });
    TILE_UNROLL
    for (i64 n = 0; n < Plan::kBlockKeys * kLines; ++n)
      WriteLine(results + (n * kLanes), dots[n / kLines][n % kLines]);
  }

  const Box<Plan>& box_;
  i64 depth_;  // In words.
  Number* queries_;
  Number* results_;  // [key][row]
  Number* keys_;
};

template <typename Plan>
class Scores {
 public:
  using Number = Plan::Number;

  static constexpr int kKeyAxis = Plan::kKeys.Last();
  static constexpr int kLines = Plan::kGroup / kLanes;

  TILE_INLINE Scores(Plan& plan, const Box<Plan>& box, const auto& sums, Number* scratch)
      : plan_(plan),
        rows_(sums),
        first_(box, sums.queries(), scratch),
        second_(box, first_.QueriesOf(sums.height()), first_.end_of_scratch()) {}

  // A dot's results, which the main loop may overwrite once it has their scores.
  [[nodiscard]] TILE_INLINE Number* At(i64 key, int line = 0, int dot = 0) const {
    return dot == 0 ? first_.At(key, line) : second_.At(key, line);
  }
  [[nodiscard]] TILE_INLINE Number* end_of_scratch() const {
    return kHasSecond ? second_.end_of_scratch() : first_.end_of_scratch();
  }

  TILE_INLINE void StageQueries() const {
    first_.StageQueries(plan_, rows_);
    if constexpr (kHasSecond) second_.StageQueries(plan_, rows_);
  }

  // Takes `count` keys, from the one at `first` on. For each group of rows that keeps any, it finds
  // the dots of those from a multiple of `unit` on, and calls `use(row, at, count)`.
  TILE_INLINE void ForEachGroup(const Point<Plan>& first, i64 count, i64 unit, auto use) const {
    staged_ = first[kKeyAxis];
    first_.StageKeys(plan_, first, count);
    if constexpr (kHasSecond) second_.StageKeys(plan_, first, count);
    for (i64 row = 0; row < rows_.height(); row += Plan::kGroup) {
      const Span keys = rows_.Clip(plan_, row, Plan::kGroup,
                                   {.begin = first[kKeyAxis], .end = first[kKeyAxis] + count});
      if (keys.end <= keys.begin) continue;
      const i64 skipped = (keys.begin - first[kKeyAxis]) / unit * unit;
      Point<Plan> at = first;
      at[kKeyAxis] += skipped;
      const i64 kept = keys.end - at[kKeyAxis];
      first_.Multiply(row, skipped, kept);
      if constexpr (kHasSecond) second_.Multiply(row, skipped, kept);
      use(row, at, kept);
    }
  }

  // Calls `visit(key, line, scores)` for each line of what `use` was given.
  TILE_INLINE void ForEachLine(i64 row, const Point<Plan>& first, i64 count, auto visit) const {
    Point<Plan> starts[kLines];
    TILE_UNROLL
    for (int line = 0; line < kLines; ++line)
      starts[line] = rows_.rows.At(first, (row / kLanes) + line);
    for (i64 key = 0; key < count; ++key) {
      TILE_UNROLL
      for (int line = 0; line < kLines; ++line) {
        Point<Plan> at = starts[line];
        at[kKeyAxis] += key;
        const Line<Number> second = ReadLine(second_.At(key, line), kHasSecond);
        visit(key, line, plan_.Score(at, rows_.rows.LanesAt(at), first_.Read(key, line), second));
      }
    }
  }

  // The true scores of a line that a screen gave, for the rows from `row` on.
  [[nodiscard]] TILE_INLINE auto Measure(i64 row, const Point<Plan>& first, i64 key) const {
    Point<Plan> at = rows_.rows.At(first, row / kLanes);
    at[kKeyAxis] += key;
    return plan_.Score(at, rows_.rows.LanesAt(at), first_.Measure(row, at[kKeyAxis] - staged_));
  }

 private:
  static constexpr bool kHasSecond = Plan::kDots == 2;

  Plan& plan_;
  const PairedRows<Plan>& rows_;
  Dots<Plan, typename Plan::FirstDot> first_;
  Dots<Plan, typename Plan::SecondDot> second_;  // With one dot it is the same type, and idle.
  mutable i64 staged_ = 0;                       // The first of the staged keys.
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_SCORES_H_
