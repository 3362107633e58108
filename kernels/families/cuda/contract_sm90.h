// The contract family's main loop for the wgmma leaf. The last warps of a cube only fill stages,
// and the others only multiply and drain, so the next block's stages arrive while this one's
// results leave.
//
// In a cluster, the members have the same steps of one operand. They take turns to load it, and TMA
// delivers it to both, which saves the L2 cache that many reads.
//
// Its plan has what contract.h, ring.h and tma_drain.h list, and:
//
//   kMergeThreads    how many of its threads multiply
//   kAlternates      whether two planes each have whole blocks, so that one multiplies while the
//                    other drains
//   kBarriersOffset  in shared memory, which has the stages, the drains' room, then the barriers

#ifndef KERNELS_FAMILIES_CUDA_CONTRACT_SM90_H_
#define KERNELS_FAMILIES_CUDA_CONTRACT_SM90_H_

#include "kernels/tile/cuda/fills.h"
#include "kernels/tile/cuda/groups.h"
#include "kernels/tile/cuda/ring.h"
#include "kernels/tile/cuda/tma_drain.h"
#include "kernels/tile/cuda/turns.h"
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
  static constexpr bool kEvaluates = Fills<Plan, kThreads>::Use(Delivery::kSync);
  // That make a stage full.
  static constexpr int kArrivals =
      (kBytesByTma > 0 ? 1 : 0) + (kCopies ? kThreads : 0) + (kEvaluates ? kThreads : 0);

  TILE_INLINE static void Run(Plan& plan, const Launch<Plan, false>& launch,
                              Ring<Plan::kStages> ring) {
    const u32 thread = threadIdx.x - Plan::kMergeThreads;
    if (!kCopies && !kEvaluates && thread >= kPlaneThreads) return;
    using Fills = Fills<Plan, kThreads>;
    const typename Fills::Seats seats(plan, thread);
    launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
      const Walk<Plan> walk(plan, launch.cube, block);
      if (walk.count() == 0 || (!kCopies && !kEvaluates && thread != 0)) return;
      auto step = walk.steps();
      Fills ahead(Stages<Plan>::At(ring.stage()), seats);
      if constexpr (Fills::kFetchesAhead) ahead.Fetch(plan, step.at(), walk.end());
#pragma unroll 1
      for (Index i = 0; i < walk.count(); ++i, ring.Next()) {
        const Point<Plan> at = step.at();
        if (i + 1 < walk.count()) step.Next();
        const auto stages = Stages<Plan>::At(ring.stage());
        Fills fills = Fills::kFetchesAhead ? ahead : Fills(stages, seats);
        if constexpr (Fills::kFetchesAhead) {
          ahead = Fills(Stages<Plan>::At((ring.stage() + 1) % Plan::kStages), seats);
          ahead.Fetch(plan, step.at(), walk.end());
        }
        ring.AwaitEmpty();
        if (kBytesByTma > 0 && thread == 0) LoadBoth(stages, launch, at, ring.full(), i);
        Deliver(plan, fills, at, walk.end(), ring.full());
      }
    });
    if constexpr (kCopies) OutlastCopies();
  }

 private:
  // The threads' own part of a step.
  TILE_INLINE static void Deliver(Plan& plan, Fills<Plan, kThreads>& fills, const Point<Plan>& at,
                                  const Point<Plan>& end, Barrier full) {
    if constexpr (kCopies || kEvaluates) __syncwarp();
    if constexpr (!Fills<Plan, kThreads>::kFetchesAhead) fills.Fetch(plan, at, end);
    if constexpr (kCopies) full.ArriveAfterCopies();
    if constexpr (kEvaluates) {
      fills.Put();
      FenceForAsyncReaders();
      full.Arrive();
    }
  }

  // TMA's part of step `number`.
  TILE_INLINE static void LoadBoth(Stages<Plan> stages, const Launch<Plan, false>& launch,
                                   const Point<Plan>& at, Barrier full, u32 number) {
    const bool has_turn = number % Plan::kMembers == launch.cube.Member();
    full.Expect(kBytesByTma);
    Load<typename Plan::Rows>(stages.rows, launch, at, full, has_turn);
    Load<typename Plan::Columns>(stages.columns, launch, at, full, has_turn);
  }

  template <typename Operand>
  TILE_INLINE static void Load(u32 stage, const Launch<Plan, false>& launch, const Point<Plan>& at,
                               Barrier landed, bool has_turn) {
    constexpr bool kIsShared = Plan::kMembers > 1 && !Operand::kAxes.Has(Plan::kClusterAxis);
    if (!kIsShared || has_turn) LoadStage<Plan, Operand, kIsShared>(stage, launch.maps, at, landed);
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
  Turns<Plan::kAlternates>::Await();
#pragma unroll 1
  do {
    ring.AwaitFull();
    if constexpr (Filler<Plan>::kCopies) FenceForAsyncReaders();
    MultiplyStep(plan, leaf, Stages<Plan>::At(ring.stage()), step.at(), walk.end());
    if (i >= kPending)
      (kPending == 0 ? ring.empty() : held).template ArriveAsWarp<Plan::kMembers>();
    held = ring.empty();
    step.Next();
    ring.Next();
  } while (++i < walk.count());
  Turns<Plan::kAlternates>::Pass();
  if constexpr (kPending > 0) {
    leaf.template Await<0>();
    held.ArriveAsWarp<Plan::kMembers>();
  }
}

template <typename Plan>
TILE_INLINE void Multiplier(Plan& plan, const Launch<Plan, false>& launch,
                            Ring<Plan::kStages> ring) {
  constexpr u32 kRoom = Plan::kStages * Stages<Plan>::kBytes;
  TmaDrain<Plan> drain(SharedMemory() + kRoom, launch.maps);
  using Turns = Turns<Plan::kAlternates>;
  const u32 plane = Uniform(Turns::Plane());
  u32 next = 0;

  Turns::Open();
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    const Walk<Plan> walk(plan, launch.cube, block);
    if constexpr (Plan::kAlternates) {
      next ^= 1;
      if (plane == next) return ring.Skip(walk.count());
    }
    PrefetchEpilogue<WgmmaLeaf<Plan>>(plan, block);
    WgmmaLeaf<Plan> leaf;
    Resume(block, launch.slice, leaf);
    Pin(leaf.sums);  // Or else the compiler may clear them among the products.
    if (walk.count() > 0) MultiplySteps(plan, walk, ring, leaf);
    Settle(block, launch.slice, leaf, kRoom, [&]() TILE_LAMBDA {
      if (!block.is_spare) drain(plan, block, leaf);
    });
  });
  Turns::Close(next);
  drain.Close();
}

template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Launch<Plan, false>& launch) {
  PrefetchMaps(launch);
  const Ring<Plan::kStages> ring(SharedMemory() + Plan::kBarriersOffset);
  ring.Initialize(Filler<Plan>::kArrivals, Plan::kMembers * Plan::kMergeThreads / kPlaneThreads /
                                               (Plan::kAlternates ? 2 : 1));
  if constexpr (Plan::kMembers > 1) MeetCluster<true>();
  if (Uniform(threadIdx.x) >= Plan::kMergeThreads) {
    GiveRegisters<Plan>();
    Filler<Plan>::Run(plan, launch, ring);
  } else {
    TakeRegisters<Plan>();
    Multiplier(plan, launch, ring);
  }
  if constexpr (Plan::kMembers > 1) MeetCluster<false>();
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_CONTRACT_SM90_H_
