// A pairwise kernel's last product: an online softmax of the scores, times the values. Sums are
// kept relative to about the greatest score that their row has had, and decay when that rises.
// The plan is that of a contraction whose Rows are the weights and whose Columns are the values,
// and has:
//
//   kScoresInBits   whether a weight is 2 to its score, and not e
//   kScoreScale     a positive number that Score leaves out
//   kGivesLogSum    whether the epilogue also takes the log-sum-exp of the scores
//   kEmptyRowIsNan  whether a row with no weight is NaN, and not 0

#ifndef KERNELS_TILE_CUDA_WEIGHTED_SUMS_H_
#define KERNELS_TILE_CUDA_WEIGHTED_SUMS_H_

#include "kernels/tile/cuda/drain.h"
#include "kernels/tile/cuda/scores.h"

namespace tilepool::tile {

template <typename Plan>
class WeightedSums : public Plan::Leaf {
 public:
  using Leaf = Plan::Leaf;
  using Number = Plan::Monoid::Number;

  static constexpr int kBytes = Leaf::kBytes + (2 * Leaf::kTall * sizeof(Number));

  // Turns a step's scores into weights. It leaves the sums alone, so a product may be under way.
  TILE_INLINE void Weigh(Scores<Plan>& scores) {
    Number tops[Leaf::kTall];
    bool rises = false;
    bool is_huge = false;
    TILE_UNROLL
    for (int i = 0; i < Leaf::kTall; ++i) {
      tops[i] = TopOf(scores, i) * kScale;
      rises |= !(tops[i] <= rows_[i].greatest + kSlack);
      is_huge |= kScale != 1 && Abs(tops[i]) > kHuge && tops[i] != -kInfinity;
    }
    Number scale = kScale;
    decays_ = kSlack == 0 || __any_sync(~0U, rises || is_huge);
    if (decays_) {
      TILE_UNROLL
      for (int i = 0; i < Leaf::kTall; ++i) rows_[i].Raise(tops[i]);
      if (kScale != 1 && __any_sync(~0U, is_huge)) {
        TILE_UNROLL
        for (int i = 0; i < Scores<Plan>::kCount; ++i) scores.sums[i] *= kScale;
        scale = 1;
      }
    }
    TILE_UNROLL
    for (int i = 0; i < Leaf::kTall; ++i) {
      TILE_UNROLL
      for (int key = 0; key < Scores<Plan>::kWide; ++key) {
        scores.At(i, key) = rows_[i].WeightOf(scores.At(i, key), scale);
        rows_[i].total += scores.At(i, key);
      }
    }
  }

  // Must come between Weigh and the product of those weights.
  TILE_INLINE void Decay() {
    if (decays_) ForEachSum([&](Number& sum, int i) TILE_LAMBDA { sum *= rows_[i].decay; });
  }

  TILE_INLINE void Save(auto& spill) {
    TILE_UNROLL
    for (const Row& row : rows_) {
      spill.Put(row.greatest);
      spill.Put(row.total);
    }
    ForEachSum([&](Number sum, int) TILE_LAMBDA { spill.Put(sum); });
  }

  TILE_INLINE void Add(auto& spill) {
    const auto take = [&]() TILE_LAMBDA {
      Number number;
      spill.Take(number);
      return number;
    };
    Number theirs[Leaf::kTall];
    TILE_UNROLL
    for (int i = 0; i < Leaf::kTall; ++i) {
      const Number greatest = take();
      rows_[i].Raise(greatest);
      theirs[i] = rows_[i].WeightOf(greatest);
      rows_[i].total = MultiplyAdd(take(), theirs[i], rows_[i].total);
    }
    ForEachSum([&](Number& sum, int i)
                   TILE_LAMBDA { sum = MultiplyAdd(take(), theirs[i], sum * rows_[i].decay); });
  }

  // Divides by the sum of the weights, and calls `drain` with a leaf for each of the kernel's
  // totals. A row that has no weight is 0, or else 0 / 0.
  TILE_INLINE void Conclude(auto drain) {
    Number totals[Leaf::kTall];
    Number shares[Leaf::kTall];
    TILE_UNROLL
    for (int i = 0; i < Leaf::kTall; ++i) {
      totals[i] = AcrossThreads<Leaf::kRowThreads>(rows_[i].total, Plus<Number>);
      shares[i] = totals[i] == 0 && !Plan::kEmptyRowIsNan ? 0 : 1 / totals[i];
    }
    ForEachSum([&](Number& sum, int i) TILE_LAMBDA { sum = shares[i] == 0 ? 0 : sum * shares[i]; });
    const Leaf& values = *this;
    if constexpr (Plan::kGivesLogSum) {
      TILE_UNROLL
      for (int i = 0; i < Leaf::kTall; ++i) totals[i] = rows_[i].LogOf(totals[i]);
      WeightedSums logs;
      logs.ForEachSum([&](Number& sum, int i) TILE_LAMBDA { sum = totals[i]; });
      drain(values, static_cast<const Leaf&>(logs));
    } else {
      drain(values);
    }
  }

  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block, u32 chunks) {
    Conclude([&](const auto&... totals) TILE_LAMBDA { Drain(plan, block, chunks, totals...); });
  }

 private:
  static constexpr Number kScale = Plan::kScoreScale;
  // The scale joins the subtraction of the greatest score, as one multiply-add. Past this, the
  // rounding of that score would show in its own weight.
  static constexpr Number kHuge = 1 << 16;
  // Where weights are rounded to 16 bits, a score may be this far above its row's `greatest`. The
  // sums then seldom decay after the first step.
  static constexpr Number kSlack = Plan::Rows::Format::kBits == 16 ? 4 : 0;

  // The greatest of a row's scores in this step.
  TILE_INLINE static Number TopOf(Scores<Plan>& scores, int row) {
    constexpr int kKeys = Scores<Plan>::kWide;
    Number tops[2] = {scores.At(row, 0), scores.At(row, kKeys - 1)};
    TILE_UNROLL
    for (int key = 1; key < kKeys - 1; ++key)
      tops[key % 2] = Maximum(tops[key % 2], scores.At(row, key));
    return AcrossThreads<Leaf::kRowThreads>(Maximum(tops[0], tops[1]),
                                            Max<Number>::template Combine<Number, Number>);
  }

  struct Row {
    TILE_INLINE void Raise(Number score) {
      const Number before = greatest;
      greatest = Maximum(greatest, score);
      decay = WeightOf(before);
      total *= decay;
    }

    [[nodiscard]] TILE_INLINE Number WeightOf(Number score, Number scale = 1) const {
      return Exponential(MultiplyAdd(score, scale, greatest == -kInfinity ? 0 : -greatest));
    }

    // The log-sum-exp, given the sum of all the row's weights.
    [[nodiscard]] TILE_INLINE Number LogOf(Number weights) const {
      if (greatest == kInfinity) return greatest;
      constexpr Number kLog2 = 0.6931471805599453;
      return (Plan::kScoresInBits ? greatest * kLog2 : greatest) + Log(weights);
    }

    Number greatest = -kInfinity;
    Number total = 0;  // Of this thread's own keys.
    Number decay = 0;  // That the sums have yet to get.
  };

  TILE_INLINE static f64 Exponential(f64 x) { return Exp(x); }
  TILE_INLINE static f32 Exponential(f32 x) {
    return Plan::kScoresInBits ? QuickExp2(x) : QuickExp(x);
  }

  TILE_INLINE void ForEachSum(auto visit) {
    TILE_UNROLL
    for (int i = 0; i < Leaf::kCount; ++i)
      visit(this->sums[Leaf::IndexOf(i / Leaf::kWide, i % Leaf::kWide)], i / Leaf::kWide);
  }

  Row rows_[Leaf::kTall];
  bool decays_ = false;
};

// The same where the scores are the weights as they are.
template <typename Plan>
struct PlainSums : Plan::Leaf {
  TILE_INLINE void Conclude(auto drain) const { drain(*this); }
  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block, u32 chunks) {
    Drain(plan, block, chunks, *this);
  }
};

template <HasTwoSums Plan>
struct PlainSums<Plan> : Plan::Leaf {
  using Leaf = Plan::Leaf;

  static constexpr int kBytes = 2 * Leaf::kBytes;

  TILE_INLINE void Save(auto& spill) const {
    Leaf::Save(spill);
    other.Save(spill);
  }
  TILE_INLINE void Add(auto& spill) {
    Leaf::Add(spill);
    other.Add(spill);
  }
  TILE_INLINE void Conclude(auto drain) const { drain(static_cast<const Leaf&>(*this), other); }
  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block, u32 chunks) {
    Drain(plan, block, chunks, static_cast<const Leaf&>(*this), other);
  }

  Leaf other;
};

// A step's weights, rounded for tensor cores. Their first product leaves each where their second
// wants it, so none leaves its thread.
template <typename Plan>
struct PackedWeights {
  TILE_INLINE void Take(const auto& weights) {
    TILE_UNROLL
    for (int first = 0; first < Scores<Plan>::kCount; first += kLanes) {
      const Bits<16> bits = Pack(Encode<typename Plan::Rows::Format>(
          LineOf([&](int lane) TILE_LAMBDA { return weights.sums[first + lane]; })));
      TILE_UNROLL
      for (int i = 0; i < 4; ++i) words[(first / 2) + i] = bits.words[i];
    }
  }

  u32 words[Scores<Plan>::kCount / 2];
};

// The second pass of a split, for any leaf and any sums. A softmax's merge by log-sum-exp.
template <typename Plan>
TILE_INLINE void Pairwise(Plan& plan, const Launch<Plan, true>& merge) {
  Merge<typename Plan::Sums>(merge, [&](const Block<Plan>& block, auto& sums)
                                        TILE_LAMBDA { sums.Finish(plan, block, SharedMemory()); });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_WEIGHTED_SUMS_H_
