// The pairwise family: a reduction of scores that are a function of dots. This is its main loop for
// the fma and mma leaves, in which all warps fill the stages and all multiply. A step may have two
// halves: values are fetched while the keys are multiplied, and keys while the values are.
//
// Its plan has what scores.h and walk.h list, and Sums, which is a class of weighted_sums.h or
// row_totals.h. The reduced axes are the keys', and a block has all of each depth.

#ifndef KERNELS_FAMILIES_CUDA_PAIRWISE_H_
#define KERNELS_FAMILIES_CUDA_PAIRWISE_H_

#include "kernels/tile/cuda/fill.h"
#include "kernels/tile/cuda/fma.h"
#include "kernels/tile/cuda/mma.h"
#include "kernels/tile/cuda/row_totals.h"
#include "kernels/tile/cuda/weighted_sums.h"

namespace tilepool::tile {

// Fills one operand's stages in turn, with the steps of a walk.
template <typename Plan, typename Operand>
class Feed {
 public:
  TILE_INLINE Feed(Plan& plan, const Walk<Plan>& walk)
      : plan_(plan), walk_(walk), step_(walk.steps()), left_(walk.count()) {}

  // Each call makes one group of copies, which past the last step is empty.
  TILE_INLINE void Next(auto meanwhile) {
    Lines lines(PairwiseStages<Plan>::Of(Operand(), stage_), seat_);
    if (left_ > 0) lines.Fetch(plan_, step_.at(), walk_.end());
    if constexpr (Plan::kCopiesAny) CommitCopies();
    meanwhile();
    if (left_-- > 0) lines.Put();
    step_.Next();
    stage_ = stage_ + 1 == Plan::kStages ? 0 : stage_ + 1;
  }

 private:
  using Lines = Fill<Plan, Operand, Plan::kThreads>;

  Plan& plan_;
  const Walk<Plan>& walk_;
  const Lines::Seat seat_{plan_, threadIdx.x};
  Walk<Plan>::Steps step_;
  Index left_;
  u32 stage_ = 0;
};

// The queries or the keys of two dots.
template <typename Plan, typename First, typename Second>
class Feeds {
 public:
  TILE_INLINE Feeds(Plan& plan, const Walk<Plan>& walk) : first_(plan, walk), second_(plan, walk) {}

  TILE_INLINE void Next(auto meanwhile) {
    first_.Next([&]() TILE_LAMBDA { second_.Next(meanwhile); });
  }

 private:
  Feed<Plan, First> first_;
  Feed<Plan, Second> second_;
};

struct NoFeed {
  TILE_INLINE static void Next(auto meanwhile) { meanwhile(); }
};

// The fma leaf's weights go through a stage of their own, after the others.
template <typename Plan>
struct StagedWeights {
  TILE_INLINE static u32 Address() { return SharedMemory() + PairwiseStages<Plan>::kBytes; }

  TILE_INLINE static void Take(Scores<Plan>& weights) {
    using Layout = Stage<Plan, typename Plan::Rows>;
    TILE_UNROLL
    for (int row = 0; row < Scores<Plan>::kTall; ++row) {
      TILE_UNROLL
      for (int key = 0; key < Scores<Plan>::kWide; ++key) {
        Bits<sizeof(typename Layout::Raw)> bits;
        SetField(bits.words, 0, weights.At(row, key));
        WriteShared(Address() + Layout::OffsetOf(weights.RowOf(row), weights.ColumnOf(key)), bits);
      }
    }
  }
};

// A step's weights, between the halves of the step.
template <typename Plan>
class Weights {
 public:
  TILE_INLINE void Take(Plan& plan, Scores<Plan>& scores, const Point<Plan>& step,
                        Plan::Sums& sums) {
    if constexpr (kSame<typename Plan::Sums, WeightedSums<Plan>>) {
      scores.Evaluate(plan, step);
      sums.Weigh(scores);
      sums.Decay();
    } else {
      scores.Evaluate(plan, step, 0);
    }
    if constexpr (kPacks) {
      packed_.Take(scores);
    } else {
      StagedWeights<Plan>::Take(scores);
    }
  }

  TILE_INLINE void AddTo(Plan::Sums& sums, u32 values) const {
    if constexpr (kPacks) {
      sums.Multiply(packed_.words, values);
    } else {
      sums.Multiply({.rows = StagedWeights<Plan>::Address(), .columns = values});
    }
  }

 private:
  static constexpr bool kPacks = Plan::Rows::Format::kBits == 16;

  PackedWeights<Plan> packed_;
};

// Whether a step's keys and values are both copied in earlier steps. One barrier then serves, and
// the values' fragments can be read while the scores are still being weighed.
template <typename Plan>
concept FetchesWholeSteps =
    HasValues<Plan> && Plan::kStages > 1 && Plan::Rows::Format::kBits == 16 &&
    Plan::Keys::kDelivery == Delivery::kAsync&& Plan::Values::kDelivery == Delivery::kAsync;

// Adds the steps of a walk, which must have some.
template <typename Plan>
TILE_INLINE void TakePairs(Plan& plan, const Block<Plan>& block, const Walk<Plan>& walk,
                           typename Plan::Sums& sums) {
  constexpr int kGroups = (HasTwoDots<Plan> ? 2 : 1) + (HasValues<Plan> ? 1 : 0);  // In a step.
  auto keys = [&]() TILE_LAMBDA {
    if constexpr (HasTwoDots<Plan>) {
      Feeds<Plan, typename Plan::Queries, typename Plan::OtherQueries>(plan, walk).Next([] {});
      return Feeds<Plan, typename Plan::Keys, typename Plan::OtherKeys>(plan, walk);
    } else {
      Feed<Plan, typename Plan::Queries>(plan, walk).Next([] {});
      return Feed<Plan, typename Plan::Keys>(plan, walk);
    }
  }();
  auto values = [&]() TILE_LAMBDA {
    if constexpr (HasValues<Plan>) {
      return Feed<Plan, typename Plan::Values>(plan, walk);
    } else {
      return NoFeed();
    }
  }();
  constexpr int kAhead = Plan::kStages - (FetchesWholeSteps<Plan> ? 1 : 0);  // Steps of keys.
#pragma unroll 1
  for (int stage = 0; stage < kAhead; ++stage) {
    keys.Next([] {});
    if (stage + 1 < Plan::kStages) values.Next([] {});
  }
  // Makes the oldest stage ready to read, and the one that was read last free to fill.
  const auto await = []() TILE_LAMBDA {
    if constexpr (Plan::kCopiesAny) AwaitCopies<kGroups*(kAhead - 1)>();
    __syncthreads();
  };

  Scores<Plan> scores(plan, block, walk);
  auto step = walk.steps();
  u32 stage = 0;
#pragma unroll 1
  for (Index left = walk.count(); left > 0; --left, step.Next()) {
    await();
    if constexpr (FetchesWholeSteps<Plan>) {
      keys.Next([] {});
      values.Next([] {});
      Weights<Plan> weights;
      scores.Take(stage);
      weights.Take(plan, scores, step.at(), sums);
      weights.AddTo(sums, PairwiseStages<Plan>::Of(typename Plan::Values(), stage));
    } else if constexpr (HasValues<Plan>) {
      Weights<Plan> weights;
      values.Next([&]() TILE_LAMBDA {
        scores.Take(stage);
        weights.Take(plan, scores, step.at(), sums);
      });
      await();
      keys.Next([&]() TILE_LAMBDA {
        weights.AddTo(sums, PairwiseStages<Plan>::Of(typename Plan::Values(), stage));
      });
    } else {
      scores.Take(stage);
      await();
      keys.Next([&]() TILE_LAMBDA { sums.Take(plan, scores, step.at()); });
    }
    stage = stage + 1 == Plan::kStages ? 0 : stage + 1;
  }
}

template <typename Plan>
TILE_INLINE void Pairwise(Plan& plan, const Launch<Plan, false>& launch) {
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    typename Plan::Sums sums;
    Resume(block, launch.slice, sums);
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() > 0) TakePairs(plan, block, walk, sums);
    // The chunks take the place of the stages.
    __syncthreads();
    Settle(block, launch.slice, sums, 0,
           [&]() TILE_LAMBDA { sums.Finish(plan, block, SharedMemory()); });
    if constexpr (!Plan::kOneTurn || !Plan::kOneBlock) __syncthreads();
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_PAIRWISE_H_
