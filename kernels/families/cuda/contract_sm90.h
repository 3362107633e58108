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
#include "kernels/tile/cuda/groups.h"
#include "kernels/tile/cuda/ring.h"
#include "kernels/tile/cuda/tma.h"
#include "kernels/tile/cuda/walk.h"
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
    const typename Fills<Plan, kThreads>::Seats seats(thread);
    launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
      const Walk<Plan> walk(plan, launch.cube, block);
      if (walk.count() == 0 || (!kByHand && thread != 0)) return;
      auto step = walk.steps();
      auto late = ring;
#pragma unroll 1
      for (Index i = 0; i < walk.count(); ++i, step.Next(), ring.Next()) {
        const auto stages = Stages<Plan>::At(ring.stage());
        ring.AwaitEmpty();
        if (kBytesByTma > 0 && thread == 0) {
          ring.full().Expect(kBytesByTma);
          LoadStage<Plan, typename Plan::Rows>(stages.rows, launch.maps, step.at(), ring.full());
          LoadStage<Plan, typename Plan::Columns>(stages.columns, launch.maps, step.at(),
                                                  ring.full());
        }
        if constexpr (kByHand) {
          Fills<Plan, kThreads> fills(stages, seats);
          fills.Fetch(plan, step.at(), walk.end());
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

// Adds the steps of a walk, which must have some.
//
// The assembler serialises every wgmma (its warnings C7514 and C7515) if another instruction names
// the sums while one is under way, even to copy them. The compiler copies them wherever two paths
// join, so none may join between the first product and the last wait.
template <typename Plan>
TILE_INLINE void MultiplySteps(Plan& plan, const Walk<Plan>& walk, Ring<Plan::kStages>& ring,
                               WgmmaLeaf<Plan>& leaf) {
  constexpr int kPending = WgmmaLeaf<Plan>::kPending;
  auto step = walk.steps();
  Barrier held = ring.empty();
  Index i = 0;
#pragma unroll 1
  do {
    ring.AwaitFull();
    MultiplyStep(plan, leaf, Stages<Plan>::At(ring.stage()), step.at(), walk.end());
    if (i >= kPending) (kPending == 0 ? ring.empty() : held).ArriveAsWarp();
    held = ring.empty();
    step.Next();
    ring.Next();
  } while (++i < walk.count());
  if constexpr (kPending > 0) {
    leaf.template Await<0>();
    held.ArriveAsWarp();
  }
}

template <typename Plan>
TILE_INLINE void Multiplier(Plan& plan, const Launch<Plan, false>& launch,
                            Ring<Plan::kStages> ring) {
  constexpr u32 kRoom = Plan::kStages * Stages<Plan>::kBytes;
  TmaDrain<Plan> tma_drain(SharedMemory() + kRoom, launch.maps);

  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    WgmmaLeaf<Plan> leaf;
    Resume(block, launch.slice, leaf);
    Pin(leaf.sums);  // Or else the compiler may clear them among the products.
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() > 0) MultiplySteps(plan, walk, ring, leaf);
    Settle(block, launch.slice, leaf, kRoom, [&]() TILE_LAMBDA {
      if constexpr (Plan::kStoresByTma) {
        tma_drain(plan, block, leaf);
      } else {
        Drain(plan, block, leaf, SharedMemory() + kRoom);
      }
    });
  });
  if constexpr (Plan::kStoresByTma) tma_drain.Finish();
}

template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Launch<Plan, false>& launch) {
  PrefetchMaps(launch);
  const Ring<Plan::kStages> ring(SharedMemory() + Plan::kBarriersOffset);
  ring.Initialize(Filler<Plan>::kArrivals, Plan::kMergeThreads / kPlaneThreads);
  if (Uniform(threadIdx.x) >= Plan::kMergeThreads) {
    Filler<Plan>::Run(plan, launch, ring);
  } else {
    Multiplier(plan, launch, ring);
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_CONTRACT_SM90_H_
