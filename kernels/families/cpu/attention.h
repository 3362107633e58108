// The attention family: a sum of values, weighted by a softmax of scores that never leave the
// cache. This is its main loop for many rows.
//
// Scores are computed transposed, with a line of rows for each key. So the softmax never crosses
// lanes, and only the queries have to be rearranged, once.
//
// Its plan has what weighted_sums.h lists, and:
//
//   kKeys, kDepth           the axes of the softmax, and of the dot product
//   kRun                    how many keys are taken at a time
//   kPitch                  of a staged key: room for the depth in whole lines, and one more
//   Queries, Keys, Values   a line of each, along the depth or the columns
//   Score                   from a line of dot products: the scores, and where they are kept

#ifndef KERNELS_FAMILIES_CPU_ATTENTION_H_
#define KERNELS_FAMILIES_CPU_ATTENTION_H_

#include "kernels/tile/cpu/amx.h"
#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/cpu/stage.h"
#include "kernels/tile/cpu/weighted_sums.h"

namespace tilepool::tile {

template <typename Plan>
class ManyRows {
 public:
  using Number = Plan::Number;
  using Leaf = Plan::Leaf;

  TILE_INLINE ManyRows(Plan& plan, const Box<Plan>& box, const WeightedSums<Plan>& sums,
                       Number* scratch)
      : plan_(plan),
        box_(box),
        sums_(sums),
        depth_(Pieces(VolumeOf<Plan::kDepth>(box), kPerWord)),
        scores_(scratch),
        keys_(scores_ + (kRoom * kGroup)),
        values_(keys_ + (kRoom * Plan::kPitch)) {}

  TILE_INLINE void StageQueries() const {
    for (i64 row = 0; row < sums_.height(); row += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) {
        Evaluate<Plan::kDepth, Plan::kPeels>(
            [&](auto at, auto lanes) TILE_LAMBDA { return Leaf::Column(plan_.Queries(at, lanes)); },
            box_, sums_.RowAt(row + lane), ElementsOf(lane));
        PadKey(lane);
      }
      TransposeStrip(keys_, Fixed<Plan::kPitch>(), depth_, QueriesOf(row) + (row % kGroup),
                     Fixed<kGroup>());
    }
  }

  // Adds `count` keys, from the one at `first` on, to all the rows that keep any of them.
  TILE_INLINE void AddRun(const Point<Plan>& first, i64 count, i64 /*end*/) const {
    Stage(first, count);
    for (i64 row = 0; row < sums_.height(); row += kGroup) {
      const Span keys = sums_.Clip(plan_, row, kGroup,
                                   {.begin = first[kKeyAxis], .end = first[kKeyAxis] + count});
      if (keys.end <= keys.begin) continue;
      const i64 skipped = (keys.begin - first[kKeyAxis]) / kKeysAtOnce * kKeysAtOnce;
      Point<Plan> at = first;
      at[kKeyAxis] += skipped;
      const i64 kept = keys.end - at[kKeyAxis];

      Number scales[kGroup];
      Dot(row, keys_ + (skipped * Plan::kPitch), kept);
      Weigh(row, at, kept, scales);
      Add(row, ValuesOf(skipped / kPerWord), Pieces(kept, kPerWord), scales);
    }
  }

 private:
  static constexpr int kKeyAxis = Plan::kKeys.Last();
  static constexpr int kPerWord = Leaf::kPerWord;
  static constexpr int kKeysAtOnce = kPerWord * Leaf::kWordsAtOnce;
  static constexpr bool kUsesAmx = Leaf::kWordsAtOnce > 1;
  static constexpr int kGroup = Plan::kGroup;
  static constexpr int kLines = kGroup / kLanes;
  static constexpr int kBlockKeys = Plan::kBlockRows;
  // The last block of keys may overhang the run. What it gives there is never used.
  static constexpr int kRoom = Plan::kRun + kBlockKeys;

  [[nodiscard]] TILE_INLINE Number* QueriesOf(i64 row) const {
    return sums_.queries() + (row / kGroup * kGroup * Pieces(depth_, kLanes) * kLanes);
  }
  [[nodiscard]] TILE_INLINE Leaf::Element* ElementsOf(i64 key) const {
    return reinterpret_cast<Leaf::Element*>(keys_ + (key * Plan::kPitch));
  }
  // Values lie in panels as wide as a register block: [panel][word of keys][line].
  [[nodiscard]] TILE_INLINE Number* ValuesOf(i64 word, i64 line = 0) const {
    constexpr int kWidth = Plan::kBlockLines;
    return values_ +
           (((((line / kWidth * Plan::kRun) + word) * kWidth) + (line % kWidth)) * kLanes);
  }
  [[nodiscard]] TILE_INLINE Number* ScoresOf(i64 key, int line = 0) const {
    return scores_ + (key * kGroup) + (line * kLanes);
  }

  // To whole AMX tiles of depth.
  TILE_INLINE void PadKey(i64 key) const {
    if constexpr (kUsesAmx) WriteLine(keys_ + (key * Plan::kPitch) + depth_, Line<Number>{});
  }

  TILE_INLINE void Stage(const Point<Plan>& first, i64 count) const {
    const auto key = [&](i64 number) TILE_LAMBDA {
      Point<Plan> at = first;
      at[kKeyAxis] += number;
      return at;
    };
    for (i64 i = 0; i < count; ++i) {
      Evaluate<Plan::kDepth, Plan::kPeels>(
          [&](auto at, auto lanes) TILE_LAMBDA { return Leaf::Row(plan_.Keys(at, lanes)); }, box_,
          key(i), ElementsOf(i));
      PadKey(i);
      if (i % kPerWord != 0) continue;
      for (i64 line = 0; line < sums_.lines(); ++line) {
        const auto values = [&](int next) TILE_LAMBDA {
          if (next > 0 && i + next == count) return Line<Number>{};
          const Point<Plan> at = sums_.columns.At(key(i + next), line);
          return plan_.Values(at, sums_.columns.LanesAt(at));
        };
        WriteLine(ValuesOf(i / kPerWord, line), Leaf::Pack(values));
      }
    }
    if constexpr (kUsesAmx) {
      for (i64 word = Pieces(count, kPerWord); word % kLanes != 0; ++word) {
        for (i64 line = 0; line < sums_.lines(); ++line)
          WriteLine(ValuesOf(word, line), Line<Number>{});
      }
    } else {
      Clear(keys_ + (count * Plan::kPitch), kBlockKeys * Plan::kPitch);
    }
  }

  TILE_INLINE void Dot(i64 row, const Number* keys, i64 count) const
    requires kUsesAmx
  {
    for (i64 key = 0; key < count; key += kBlockKeys, keys += kBlockKeys * Plan::kPitch) {
      MultiplyAmxTiles<Leaf, kBlockKeys / kLanes, kLines, Number>(
          AmxTilesOf(keys, Plan::kPitch), AmxTilesOf<const Number, kGroup>(QueriesOf(row)),
          Pieces(depth_, kLanes), AmxTilesOf<Number, kGroup>(ScoresOf(key)), true, [] {});
    }
  }

  TILE_INLINE void Dot(i64 row, const Number* keys, i64 count) const {
    const Number* queries = QueriesOf(row);
    for (i64 key = 0; key < count; key += kBlockKeys, keys += kBlockKeys * Plan::kPitch) {
      Line<Number> dots[kBlockKeys][kLines] = {};
      AddProducts<Leaf>(
          dots, depth_, [&](int k, i64 d) TILE_LAMBDA { return keys[(k * Plan::kPitch) + d]; },
          [&](i64 d, int line)
              TILE_LAMBDA { return ReadLine(queries + (d * kGroup) + (line * kLanes)); });
      TILE_UNROLL
      for (int n = 0; n < kBlockKeys * kLines; ++n)
        WriteLine(ScoresOf(key + (n / kLines), n % kLines), dots[n / kLines][n % kLines]);
    }
  }

  // Turns the dot products into weights, and says by what each row's earlier sums must be scaled.
  TILE_INLINE void Weigh(i64 row, const Point<Plan>& first, i64 count, Number* scales) const {
    Point<Plan> starts[kLines];
    Line<Number> tops[kLines];
    Line<Number> totals[kLines] = {};
    const auto each_line = [](auto visit) TILE_LAMBDA {
      TILE_UNROLL
      for (int line = 0; line < kLines; ++line) visit(line);
    };
    each_line([&](int line) TILE_LAMBDA {
      starts[line] = sums_.rows.At(first, (row / kLanes) + line);
      tops[line] = ReadLine(sums_.tops() + row + (line * kLanes));
    });
    for (i64 key = 0; key < count; ++key) {
      each_line([&](int line) TILE_LAMBDA {
        Point<Plan> at = starts[line];
        at[kKeyAxis] += key;
        const auto [scores, kept] =
            plan_.Score(at, sums_.rows.LanesAt(at), ReadLine(ScoresOf(key, line)));
        const Line<Number> masked = Select(kept, scores, Splat<Number>(-kInfinity));
        WriteLine(ScoresOf(key, line), masked);
        tops[line] = Higher(tops[line], masked);
      });
    }
    each_line([&](int line)
                  TILE_LAMBDA { WriteLine(ScoresOf(count, line), Splat<Number>(-kInfinity)); });
    for (i64 word = 0; word < Pieces(count, kPerWord); ++word) {
      each_line([&](int line) TILE_LAMBDA {
        const auto weigh = [&](int i) TILE_LAMBDA {
          const Line<Number> scores = ReadLine(ScoresOf((word * kPerWord) + i, line));
          const Line<Number> weights = Weight(scores - ShiftOf(tops[line]));
          totals[line] += weights;
          return weights;
        };
        WriteLine(ScoresOf(word, line), Leaf::Pack(weigh));
      });
    }
    each_line([&](i64 line) TILE_LAMBDA {
      const i64 at = row + (line * kLanes);
      const Line<Number> scale = Weight(ReadLine(sums_.tops() + at) - ShiftOf(tops[line]));
      WriteLine(scales + (line * kLanes), scale);
      WriteLine(sums_.tops() + at, tops[line]);
      WriteLine(sums_.weights() + at, (ReadLine(sums_.weights() + at) * scale) + totals[line]);
    });
  }

  TILE_INLINE void Add(i64 row, const Number* values, i64 words, const Number* scales) const
    requires kUsesAmx
  {
    const i64 depth = Pieces(words, kLanes);
    Clear(ScoresOf(words), ((depth * kLanes) - words) * kGroup);
    TransposeSquares<kGroup>(scores_, words);
    for (int r = 0; r < kGroup; ++r) {
      for (Number* sum = sums_.sums(row + r); sum < sums_.sums(row + r + 1); sum += kLanes)
        WriteLine(sum, ReadLine(sum) * scales[r]);
    }
    constexpr int kWidth = Plan::kBlockLines * kLanes;
    const i64 pitch = sums_.lines() * kLanes;
    for (i64 column = 0; column < pitch; column += kWidth, values += Plan::kRun * kWidth) {
      MultiplyAmxTiles<Leaf, kLines, Plan::kBlockLines, Number>(
          AmxTilesOf<const Number, kGroup>(scores_), AmxTilesOf<const Number, kWidth>(values),
          depth, SumsOf(sums_.sums(row) + column, pitch), false, [] {});
    }
  }

  TILE_INLINE void Add(i64 row, const Number* values, i64 words, const Number* scales) const {
    const i64 rows = Least(kGroup, (sums_.rows.count() * kLanes) - row);
    constexpr int kWidth = Plan::kBlockLines * kLanes;
    for (i64 line = 0; line < sums_.lines();
         line += Plan::kBlockLines, values += Plan::kRun * kWidth) {
#pragma nounroll
      for (int block = 0; block < rows; block += Plan::kBlockRows) {
        sums_.Add(
            row + block, line, scales + block, words,
            [&](int r, i64 word) TILE_LAMBDA { return ScoresOf(word)[block + r]; },
            [&](i64 word, int l)
                TILE_LAMBDA { return ReadLine(values + (word * kWidth) + (l * kLanes)); });
      }
    }
  }

  Plan& plan_;
  const Box<Plan>& box_;
  const WeightedSums<Plan>& sums_;
  i64 depth_;       // In words.
  Number* scores_;  // [key][row], for one group of rows.
  Number* keys_;
  Number* values_;
};

template <typename Plan>
TILE_INLINE void Attend(Plan& plan, const Step& step) {
  [[maybe_unused]] const UnitOf<typename Plan::Leaf> unit;
  AttendWith<ManyRows<Plan>>(plan, step);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_ATTENTION_H_
