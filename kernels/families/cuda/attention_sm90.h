// Attention's main loop for the wgmma leaf. The last four warps of a cube only fill
// stages. The planes find one step's weights while the tensor cores multiply the last one's by its
// values, so keys and values each have a ring of their own.
//
// Its plan has what pairwise.h lists, with one dot product and a softmax, and:
//
//   kMergeThreads      how many of its threads multiply
//   kBarriersOffset    in shared memory, which has the stages, the drains' room, then the barriers
//   kFillerRegisters, kPlaneRegisters   what each thread keeps or takes; 0 if none change hands

#ifndef KERNELS_FAMILIES_CUDA_ATTENTION_SM90_H_
#define KERNELS_FAMILIES_CUDA_ATTENTION_SM90_H_

#include "kernels/tile/cuda/fill.h"
#include "kernels/tile/cuda/ring.h"
#include "kernels/tile/cuda/tma.h"
#include "kernels/tile/cuda/weighted_sums.h"
#include "kernels/tile/cuda/wgmma.h"

namespace tilepool::tile {

// One operand's stages, from the fillers to the planes.
template <typename Plan, typename Operand, int kStages>
class Channel {
 public:
  static constexpr int kFillers = Plan::kThreads - Plan::kMergeThreads;

  // Every thread of the cube must make it. Its barriers start `offset` bytes after the first.
  TILE_INLINE explicit Channel(u32 offset)
      : ring_(SharedMemory() + Plan::kBarriersOffset + offset) {
    ring_.Initialize(kByTma ? 1 : kFillers, Plan::kMergeThreads / kPlaneThreads);
  }

  // Fills the next stage with the step at `at`, once it is free.
  TILE_INLINE void Send(Plan& plan, const TensorMap* const* maps, const Point<Plan>& at,
                        const Point<Plan>& end) {
    const u32 thread = threadIdx.x - Plan::kMergeThreads;
    if constexpr (!kByTma) {
      const typename Fill<Plan, Operand, kFillers>::Seat seat(thread);
      Fill<Plan, Operand, kFillers> fill(Address(), seat);
      // Lines that go through registers need no stage until they are put.
      if constexpr (kCopies) ring_.AwaitEmpty();
      fill.Fetch(plan, at, end);
      if constexpr (kCopies) {
        ring_.full().ArriveAfterCopies();
      } else {
        ring_.AwaitEmpty();
        fill.Put();
        FenceForAsyncReaders();
        ring_.full().Arrive();
      }
    } else if (thread == 0) {
      ring_.AwaitEmpty();
      ring_.full().Expect(kTmaBytes<Plan, Operand>);
      LoadStage<Plan, Operand>(Address(), maps, at, ring_.full());
    }
    ring_.Next();
  }

  // Waits for the next stage, and returns its number. Each is released before the next is received.
  TILE_INLINE u32 Receive() const {
    ring_.AwaitFull();
    if constexpr (kCopies) FenceForAsyncReaders();
    return ring_.stage();
  }
  // Waits again for the stage that has been received, and so not at all. But the wait is a loop,
  // and the assembler's scheduler moves no instruction across a branch.
  TILE_INLINE void FenceScheduling() const { ring_.AwaitFull(); }
  TILE_INLINE void Release() {
    ring_.empty().ArriveAsWarp();
    ring_.Next();
  }

 private:
  static constexpr bool kByTma = Operand::kDelivery == Delivery::kTma;
  static constexpr bool kCopies = Operand::kDelivery == Delivery::kAsync;

  [[nodiscard]] TILE_INLINE u32 Address() const {
    return PairwiseStages<Plan>::Of(Operand(), ring_.stage());
  }

  Ring<kStages> ring_;
};

template <typename Plan>
struct Channels {
  Channel<Plan, typename Plan::Keys, Plan::kStages> keys{0};
  Channel<Plan, typename Plan::Values, Plan::kStages> values{Ring<Plan::kStages>::kBytes};
  Channel<Plan, typename Plan::Queries, 1> queries{2 * Ring<Plan::kStages>::kBytes};
};

template <typename Plan>
TILE_INLINE void FillSteps(Plan& plan, const Launch<Plan, false>& launch,
                           Channels<Plan>& channels) {
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() == 0) return;
    auto step = walk.steps();
    channels.queries.Send(plan, launch.maps, step.at(), walk.end());
#pragma unroll 1
    for (Index left = walk.count(); left > 0; --left, step.Next()) {
      channels.keys.Send(plan, launch.maps, step.at(), walk.end());
      channels.values.Send(plan, launch.maps, step.at(), walk.end());
    }
  });
  // A thread must outlast its copies.
  CommitCopies();
  AwaitCopies<0>();
}

// Adds the steps of a walk, which must have some.
template <typename Plan>
TILE_INLINE void Attend(Plan& plan, const Block<Plan>& block, const Walk<Plan>& walk,
                        Channels<Plan>& channels, WeightedSums<Plan>& sums) {
  using Memory = PairwiseStages<Plan>;
  Scores<Plan> scores(plan, block, walk);
  PackedWeights<Plan> weights;
  auto step = walk.steps();
  const auto start_scores = [&]() TILE_LAMBDA {
    scores.StartAfresh(scores.OperandsIn(channels.keys.Receive()));
  };
  const auto weigh = [&]() TILE_LAMBDA {
    channels.keys.Release();
    scores.Evaluate(plan, step.at());
    sums.Weigh(scores);
    step.Next();
  };
  const auto start_sums = [&]() TILE_LAMBDA {
    sums.Start(weights.words, Memory::Of(typename Plan::Values(), channels.values.Receive()));
  };
  const auto await_sums = [&]() TILE_LAMBDA {
    sums.template Await<0>();
    channels.values.Release();
  };

  channels.queries.Receive();
  start_scores();
  scores.template Await<0>();
  weigh();
  sums.Decay();
  weights.Take(scores);
#pragma unroll 1
  for (Index left = walk.count() - 1; left > 0; --left) {
    start_scores();
    start_sums();
    scores.template Await<1>();
    weigh();
    // Or else the wait moves above the softmax, which then overlaps nothing. The first of these
    // holds the compiler, and the second the assembler.
    Pin(scores.sums);
    channels.values.FenceScheduling();
    await_sums();
    sums.Decay();
    weights.Take(scores);
  }
  channels.queries.Release();
  start_sums();
  await_sums();
}

template <typename Plan>
TILE_INLINE void Pairwise(Plan& plan, const Launch<Plan, false>& launch) {
  PrefetchMaps(launch);
  Channels<Plan> channels;
  if (Uniform(threadIdx.x) >= Plan::kMergeThreads) {
    if constexpr (Plan::kFillerRegisters > 0)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Plan::kFillerRegisters));
    return FillSteps(plan, launch, channels);
  }

  if constexpr (Plan::kPlaneRegisters > 0)
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Plan::kPlaneRegisters));
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    constexpr u32 kRoom = PairwiseStages<Plan>::kBytes;
    WeightedSums<Plan> sums;
    Resume(block, launch.slice, sums);
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() > 0) Attend(plan, block, walk, channels, sums);
    Settle(block, launch.slice, sums, kRoom,
           [&]() TILE_LAMBDA { sums.Finish(plan, block, SharedMemory() + kRoom); });
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_ATTENTION_SM90_H_
