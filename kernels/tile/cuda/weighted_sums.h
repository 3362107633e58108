// A pairwise kernel's last product: an online softmax of the scores, times the values. Sums are
// kept relative to the greatest score that their row has had, and decay when it has a greater one.
// The plan is that of a contraction whose Rows are the weights and whose Columns are the values,
// and has:
//
//   kScoresInBits   whether a weight is 2 to its score, and not e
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
    constexpr int kKeys = Scores<Plan>::kWide;
    TILE_UNROLL
    for (int i = 0; i < Leaf::kTall; ++i) {
      Number greatest = scores.At(i, 0);
      TILE_UNROLL
      for (int key = 1; key < kKeys; ++key) greatest = Maximum(greatest, scores.At(i, key));
      Row& row = rows_[i];
      row.Raise(AcrossThreads<Leaf::kRowThreads>(greatest,
                                                 Max<Number>::template Combine<Number, Number>));
      TILE_UNROLL
      for (int key = 0; key < kKeys; ++key) {
        scores.At(i, key) = row.WeightOf(scores.At(i, key));
        row.total += scores.At(i, key);
      }
    }
  }

  // Must come between Weigh and the product of those weights.
  TILE_INLINE void Decay() {
    ForEachSum([&](Number& sum, int i) TILE_LAMBDA { sum *= rows_[i].decay; });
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

  // Divides by the sum of the weights, and drains. A row that has none is 0, or else 0 / 0.
  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block, u32 chunks) {
    Number shares[Leaf::kTall];
    TILE_UNROLL
    for (int i = 0; i < Leaf::kTall; ++i) {
      const Number total = AcrossThreads<Leaf::kRowThreads>(rows_[i].total, Plus<Number>);
      shares[i] = total == 0 && !Plan::kEmptyRowIsNan ? 0 : 1 / total;
    }
    ForEachSum([&](Number& sum, int i) TILE_LAMBDA { sum = shares[i] == 0 ? 0 : sum * shares[i]; });
    Drain(plan, block, *this, chunks);
  }

 private:
  struct Row {
    TILE_INLINE void Raise(Number score) {
      const Number before = greatest;
      greatest = Maximum(greatest, score);
      decay = WeightOf(before);
      total *= decay;
    }

    [[nodiscard]] TILE_INLINE Number WeightOf(Number score) const {
      return Exponential(score - (greatest == -kInfinity ? 0 : greatest));
    }

    Number greatest = -kInfinity;
    Number total = 0;  // Of this thread's own keys.
    Number decay = 0;  // That the sums have yet to get.
  };

  TILE_INLINE static f64 Exponential(f64 x) { return Exp(x); }
  TILE_INLINE static f32 Exponential(f32 x) {
    constexpr f32 kLog2E = 1.44269504F;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(Plan::kScoresInBits ? x : x * kLog2E));
    return x;
  }

  TILE_INLINE void ForEachSum(auto visit) {
    TILE_UNROLL
    for (int i = 0; i < Leaf::kCount; ++i)
      visit(this->sums[Leaf::IndexOf(i / Leaf::kWide, i % Leaf::kWide)], i / Leaf::kWide);
  }

  Row rows_[Leaf::kTall];
};

// The same where the scores are the weights as they are.
template <typename Plan>
struct PlainSums : Plan::Leaf {
  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block, u32 chunks) {
    Drain(plan, block, *this, chunks);
  }
};

// A step's weights, rounded for tensor cores. Their first product leaves each where their second
// wants it, so none leaves its thread.
template <typename Plan>
struct PackedWeights {
  TILE_INLINE void Take(const Scores<Plan>& weights) {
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
