// The contract family's main loop for the wgmma leaf. The last warps of a cube only fill stages,
// and the others only multiply and drain, so the next block's stages arrive while this one's
// results leave.
//
// Its plan has what contract.h lists, and:
//
//   kMergeThreads    how many of its threads multiply
//   kStoresByTma     whether it has a Result and Finish for a TmaDrain
//   kBarriersOffset  in shared memory, which has the stages, the drains' room, then the barriers

#ifndef KERNELS_FAMILIES_CUDA_CONTRACT_SM90_H_
#define KERNELS_FAMILIES_CUDA_CONTRACT_SM90_H_

#include "kernels/tile/cuda/drain.h"
#include "kernels/tile/cuda/fill.h"
#include "kernels/tile/cuda/ring.h"
#include "kernels/tile/cuda/tma.h"
#include "kernels/tile/cuda/wgmma.h"

namespace tilepool::tile {

template <typename Plan>
class Filler {
 public:
  static constexpr int kThreads = Plan::kThreads - Plan::kMergeThreads;
  static constexpr u32 kBytesByTma =
      kTmaBytes<Plan, typename Plan::Rows> + kTmaBytes<Plan, typename Plan::Columns>;
  static constexpr bool kCopies = Fills<Plan, kThreads>::Use(Delivery::kAsync);
  static constexpr bool kByHand = kCopies || Fills<Plan, kThreads>::Use(Delivery::kSync);
  // That make a stage full.
  static constexpr int kArrivals = (kBytesByTma > 0 ? 1 : 0) + (kByHand ? kThreads : 0);

  TILE_INLINE static void Run(Plan& plan, const Launch<Plan, false>& launch,
                              Ring<Plan::kStages> ring) {
    const u32 thread = threadIdx.x - Plan::kMergeThreads;
    if (!kByHand && thread != 0) return;
    const typename Fills<Plan, kThreads>::Seats seats(thread);
    launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
      Cursor<Plan, Plan::kReduced> step(block.box, block.steps.begin);
      auto late = ring;
      const auto steps = static_cast<Index>(block.steps.size());
#pragma unroll 1
      for (Index i = 0; i < steps; ++i, step.Next(), ring.Next()) {
        const Stages<Plan> stages(ring.stage());
        ring.AwaitEmpty();
        if (kBytesByTma > 0 && thread == 0) {
          ring.full().Expect(kBytesByTma);
          LoadStage<Plan, typename Plan::Rows>(stages.rows, launch.maps, step.at(), ring.full());
          LoadStage<Plan, typename Plan::Columns>(stages.columns, launch.maps, step.at(),
                                                  ring.full());
        }
        if constexpr (kByHand) {
          Fills<Plan, kThreads> fills(stages, seats);
          fills.Fetch(plan, step.at(), block.box.end);
          fills.Put();
          if constexpr (kCopies) CommitCopies();
          if (i >= kLag) HandOver<kLag>(late);
        }
      }
      if constexpr (kByHand && kLag > 0) HandOver<0>(late);
    });
  }

 private:
  // A stage's copies are awaited a step late. That takes a third stage, since the planes give one
  // back only when they have begun on the next.
  static constexpr int kLag = kCopies && Plan::kStages >= 3 ? 1 : 0;

  template <int kLater>
  TILE_INLINE static void HandOver(Ring<Plan::kStages>& ring) {
    if constexpr (kCopies) AwaitCopies<kLater>();
    FenceForAsyncReaders();
    ring.full().Arrive();
    ring.Next();
  }
};

template <typename Plan>
TILE_INLINE void Multiplier(Plan& plan, const Launch<Plan, false>& launch,
                            Ring<Plan::kStages> ring) {
  using Leaf = WgmmaLeaf<Plan>;
  const u32 room = Stages<Plan>(Plan::kStages).rows;
  TmaDrain<Plan> tma_drain(room, launch.maps);
  const auto give_back = [](Barrier empty) TILE_LAMBDA {
    if (threadIdx.x % kPlaneThreads == 0) empty.Arrive();
  };

  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Leaf leaf;
    Resume(block, launch.slice, leaf);
    Barrier held = ring.empty();
    const auto steps = static_cast<Index>(block.steps.size());
#pragma unroll 1
    for (Index i = 0; i < steps; ++i, ring.Next()) {
      ring.AwaitFull();
      leaf.Multiply(Stages<Plan>(ring.stage()));
      if (i >= Leaf::kPending) give_back(Leaf::kPending == 0 ? ring.empty() : held);
      held = ring.empty();
    }
    leaf.Finish();
    if constexpr (Leaf::kPending > 0) give_back(held);

    Settle(block, launch.slice, leaf, [&]() TILE_LAMBDA {
      if constexpr (Plan::kStoresByTma) {
        tma_drain(plan, block, leaf);
      } else {
        Drain(plan, block, leaf, room);
      }
    });
  });
  if constexpr (Plan::kStoresByTma) tma_drain.Finish();
}

template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Launch<Plan, false>& launch) {
  if (threadIdx.x == Plan::kMergeThreads) {
    TILE_UNROLL
    for (const TensorMap* map : launch.maps) {
      if (map != nullptr) PrefetchMap(map);
    }
  }
  const Ring<Plan::kStages> ring(SharedMemory() + Plan::kBarriersOffset);
  ring.Initialize(Filler<Plan>::kArrivals, Plan::kMergeThreads / kPlaneThreads);
  // The shuffle tells the assembler that a warp goes one way, which wgmma needs.
  if (__shfl_sync(~0U, threadIdx.x, 0) >= Plan::kMergeThreads) {
    Filler<Plan>::Run(plan, launch, ring);
  } else {
    Multiplier(plan, launch, ring);
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_CONTRACT_SM90_H_
