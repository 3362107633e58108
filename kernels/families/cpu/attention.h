// The pairwise family's main loop for many rows that sum values: attention, and its gradient.
//
// Its plan has what weighted_sums.h and scores.h list, and Values, a line of one sum's along the
// columns.

#ifndef KERNELS_FAMILIES_CPU_ATTENTION_H_
#define KERNELS_FAMILIES_CPU_ATTENTION_H_

#include "kernels/tile/cpu/scores.h"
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
        sums_(sums),
        scores_(plan, box, sums, scratch),
        values_(scores_.end_of_scratch()) {}

  TILE_INLINE void StageQueries() const { scores_.StageQueries(); }

  // Adds `count` keys, from the one at `first` on, to all the rows that keep any of them.
  TILE_INLINE void AddRun(const Point<Plan>& first, i64 count, i64 /*end*/) const {
    StageValues(first, count);
    scores_.ForEachGroup(first, count, kKeysAtOnce,
                         [&](i64 row, const Point<Plan>& at, i64 kept) TILE_LAMBDA {
                           Number scales[kGroup];
                           Weigh(row, at, kept, scales);
                           Add(row, ValuesOf((at[kKeyAxis] - first[kKeyAxis]) / kPerWord),
                               Pieces(kept, kPerWord), scales);
                         });
  }

 private:
  static constexpr int kKeyAxis = Plan::kKeys.Last();
  static constexpr int kPerWord = Leaf::kPerWord;
  static constexpr int kKeysAtOnce = kPerWord * Leaf::kWordsAtOnce;
  static constexpr bool kUsesAmx = Leaf::kWordsAtOnce > 1;
  static constexpr int kGroup = Plan::kGroup;
  static constexpr int kLines = kGroup / kLanes;

  // Values lie in panels as wide as a register block: [panel][word of keys][line].
  [[nodiscard]] TILE_INLINE Number* ValuesOf(i64 word, i64 line = 0) const {
    constexpr int kWidth = Plan::kBlockLines;
    return values_ +
           (((((line / kWidth * Plan::kRun) + word) * kWidth) + (line % kWidth)) * kLanes);
  }
  [[nodiscard]] TILE_INLINE Number* ScoresOf(i64 key, int line = 0) const {
    return scores_.At(key, line);
  }

  TILE_INLINE void StageValues(const Point<Plan>& first, i64 count) const {
    const i64 lines = sums_.lines() / Plan::kSums;
    const auto stage = [&](auto sum, i64 key, i64 line) TILE_LAMBDA {
      const auto values = [&](int next) TILE_LAMBDA {
        if (next > 0 && key + next == count) return Line<Number>{};
        Point<Plan> at = sums_.columns.At(first, line);
        at[kKeyAxis] += key + next;
        return plan_.Values(sum, at, sums_.columns.LanesAt(at));
      };
      WriteLine(ValuesOf(key / kPerWord, (sum * lines) + line), Leaf::Pack(values));
    };
    for (i64 key = 0; key < count; key += kPerWord) {
      for (i64 line = 0; line < lines; ++line) {
        stage(Fixed<0>(), key, line);
        if constexpr (Plan::kSums == 2) stage(Fixed<1>(), key, line);
      }
    }
    for (i64 word = Pieces(count, kPerWord); kUsesAmx && word % kLanes != 0; ++word) {
      for (i64 line = 0; line < sums_.lines(); ++line)
        WriteLine(ValuesOf(word, line), Line<Number>{});
    }
  }

  // Turns the dots into weights.
  TILE_INLINE void Weigh(i64 row, const Point<Plan>& first, i64 count, Number* /*scales*/) const
    requires(!Plan::kSoftmax)
  {
    scores_.ForEachLine(row, first, count, [&](i64 key, int line, auto scores) TILE_LAMBDA {
      const auto put = [&](int sum, Line<Number> weights) TILE_LAMBDA {
        WriteLine(scores_.At(key, line, sum), Select(scores.kept, weights, Line<Number>{}));
      };
      if constexpr (Plan::kSums == 2) {
        put(0, scores.values[0]);
        put(1, scores.values[1]);
      } else {
        put(0, scores.values);
      }
    });
    if constexpr (kPerWord > 1) {
      Clear(ScoresOf(count), kGroup);
      for (i64 i = 0; i < Pieces(count, kPerWord) * kLines; ++i) {
        const auto weights = [&](int next) TILE_LAMBDA {
          return ReadLine(ScoresOf((i / kLines * kPerWord) + next, i % kLines));
        };
        WriteLine(ScoresOf(i / kLines, i % kLines), Leaf::Pack(weights));
      }
    }
  }

  // The same for a softmax, which also says by what each row's earlier sums must be scaled.
  TILE_INLINE void Weigh(i64 row, const Point<Plan>& first, i64 count, Number* scales) const {
    Line<Number> tops[kLines];
    Line<Number> totals[kLines] = {};
    const auto each_line = [](auto visit) TILE_LAMBDA {
      TILE_UNROLL
      for (int line = 0; line < kLines; ++line) visit(line);
    };
    each_line([&](int line)
                  TILE_LAMBDA { tops[line] = ReadLine(sums_.tops() + row + (line * kLanes)); });
    scores_.ForEachLine(row, first, count, [&](i64 key, int line, auto scores) TILE_LAMBDA {
      const Line<Number> masked = Select(scores.kept, scores.values, Splat<Number>(-kInfinity));
      WriteLine(ScoresOf(key, line), masked);
      tops[line] = Higher(tops[line], masked);
    });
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
    TransposeSquares<kGroup>(ScoresOf(0), words);
    for (int r = 0; Plan::kSoftmax && r < kGroup; ++r) {
      for (Number* sum = sums_.sums(row + r); sum < sums_.sums(row + r + 1); sum += kLanes)
        WriteLine(sum, ReadLine(sum) * scales[r]);
    }
    constexpr int kWidth = Plan::kBlockLines * kLanes;
    const i64 pitch = sums_.lines() * kLanes;
    for (i64 column = 0; column < pitch; column += kWidth, values += Plan::kRun * kWidth) {
      MultiplyAmxTiles<Leaf, kLines, Plan::kBlockLines, Number>(
          AmxTilesOf<const Number, kGroup>(ScoresOf(0)), AmxTilesOf<const Number, kWidth>(values),
          depth, SumsOf(sums_.sums(row) + column, pitch), false, [] {});
    }
  }

  TILE_INLINE void Add(i64 row, const Number* values, i64 words, const Number* scales) const {
    const i64 rows = Least(kGroup, (sums_.rows.count() * kLanes) - row);
    constexpr int kWidth = Plan::kBlockLines * kLanes;
    for (i64 line = 0; line < sums_.lines();
         line += Plan::kBlockLines, values += Plan::kRun * kWidth) {
      const Number* weights =
          scores_.At(0, 0, Plan::kSums == 2 && 2 * line >= sums_.lines() ? 1 : 0);
#pragma nounroll
      for (int block = 0; block < rows; block += Plan::kBlockRows) {
        sums_.Add(
            row + block, line, scales + block, words,
            [&](int r, i64 word) TILE_LAMBDA { return weights[(word * kGroup) + block + r]; },
            [&](i64 word, int l)
                TILE_LAMBDA { return ReadLine(values + (word * kWidth) + (l * kLanes)); });
      }
    }
  }

  Plan& plan_;
  const WeightedSums<Plan>& sums_;
  Scores<Plan> scores_;
  Number* values_;
};

template <typename Plan>
TILE_INLINE void Attend(Plan& plan, const Step& step) {
  [[maybe_unused]] const UnitOf<typename Plan::Leaf> unit;
  TakePairs<ManyRows<Plan>, WeightedSums<Plan>>(plan, step);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_ATTENTION_H_
