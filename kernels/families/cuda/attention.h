// The attention family: a softmax of scores, times values, online. This is its main loop for the
// fma and mma leaves, in which all warps fill the stages and all multiply. A step has two halves.
// Values are fetched while the keys are multiplied, and keys while the values are.
//
// Its plan has what scores.h, weighted_sums.h and walk.h list. The reduced axes are the keys', and
// a block has all of the depth.

#ifndef KERNELS_FAMILIES_CUDA_ATTENTION_H_
#define KERNELS_FAMILIES_CUDA_ATTENTION_H_

#include "kernels/tile/cuda/fill.h"
#include "kernels/tile/cuda/fma.h"
#include "kernels/tile/cuda/mma.h"
#include "kernels/tile/cuda/weighted_sums.h"

namespace tilepool::tile {

template <typename Plan>
inline constexpr bool kCopiesAny =
    Plan::Queries::kDelivery == Delivery::kAsync || Plan::Keys::kDelivery == Delivery::kAsync ||
    Plan::Values::kDelivery == Delivery::kAsync;

// Fills one operand's stages in turn, with the steps of a walk.
template <typename Plan, typename Operand>
class Feed {
 public:
  TILE_INLINE Feed(Plan& plan, const Walk<Plan>& walk)
      : plan_(plan), walk_(walk), step_(walk.steps()), left_(walk.count()) {}

  // Each call makes one group of copies, which past the last step is empty.
  TILE_INLINE void Next(auto meanwhile) {
    Lines lines(AttentionStages<Plan>::Of(Operand(), stage_), seat_);
    if (left_ > 0) lines.Fetch(plan_, step_.at(), walk_.end());
    if constexpr (kCopiesAny<Plan>) CommitCopies();
    meanwhile();
    if (left_-- > 0) lines.Put();
    step_.Next();
    stage_ = stage_ + 1 == Plan::kStages ? 0 : stage_ + 1;
  }

 private:
  using Lines = Fill<Plan, Operand, Plan::kThreads>;

  Plan& plan_;
  const Walk<Plan>& walk_;
  const Lines::Seat seat_{threadIdx.x};
  Walk<Plan>::Steps step_;
  Index left_;
  u32 stage_ = 0;
};

// The fma leaf's weights go through a stage of their own, after the others.
template <typename Plan>
struct StagedWeights {
  TILE_INLINE static u32 Address() { return SharedMemory() + AttentionStages<Plan>::kBytes; }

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

// Adds the steps of a walk, which must have some.
template <typename Plan>
TILE_INLINE void Attend(Plan& plan, const Block<Plan>& block, const Walk<Plan>& walk,
                        WeightedSums<Plan>& sums) {
  using Memory = AttentionStages<Plan>;
  constexpr bool kPacks = Plan::Rows::Format::kBits == 16;
  Feed<Plan, typename Plan::Keys> keys(plan, walk);
  Feed<Plan, typename Plan::Values> values(plan, walk);
  Feed<Plan, typename Plan::Queries>(plan, walk).Next([] {});
#pragma unroll 1
  for (int stage = 0; stage < Plan::kStages; ++stage) {
    keys.Next([] {});
    if (stage + 1 < Plan::kStages) values.Next([] {});
  }
  // Makes the oldest stage ready to read, and the one that was read last free to fill.
  const auto await = []() TILE_LAMBDA {
    if constexpr (kCopiesAny<Plan>) AwaitCopies<2 * (Plan::kStages - 1)>();
    __syncthreads();
  };

  Scores<Plan> scores(plan, block, walk);
  auto step = walk.steps();
  u32 stage = 0;
#pragma unroll 1
  for (Index left = walk.count(); left > 0; --left, step.Next()) {
    PackedWeights<Plan> packed;
    await();
    values.Next([&]() TILE_LAMBDA {
      scores.Clear();
      scores.Multiply(Memory::ForScores(stage));
      scores.Evaluate(plan, step.at());
      sums.Weigh(scores);
      sums.Decay();
      if constexpr (kPacks) {
        packed.Take(scores);
      } else {
        StagedWeights<Plan>::Take(scores);
      }
    });
    await();
    keys.Next([&]() TILE_LAMBDA {
      const u32 columns = Memory::Of(typename Plan::Values(), stage);
      if constexpr (kPacks) {
        sums.Multiply(packed.words, columns);
      } else {
        sums.Multiply({.rows = StagedWeights<Plan>::Address(), .columns = columns});
      }
    });
    stage = stage + 1 == Plan::kStages ? 0 : stage + 1;
  }
}

template <typename Plan>
TILE_INLINE void Attention(Plan& plan, const Launch<Plan, false>& launch) {
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    WeightedSums<Plan> sums;
    Resume(block, launch.slice, sums);
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() > 0) Attend(plan, block, walk, sums);
    // The chunks take the place of the stages.
    __syncthreads();
    Settle(block, launch.slice, sums, 0,
           [&]() TILE_LAMBDA { sums.Finish(plan, block, SharedMemory()); });
    if constexpr (!Plan::kOneTurn || !Plan::kOneBlock) __syncthreads();
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_ATTENTION_H_
