// How fillers hand a pairwise kernel's operands to its planes. Each operand has a ring of its own,
// since they are used at different times. The plan has:
//
//   kMergeThreads      how many of its threads multiply
//   kBarriersOffset    in shared memory, which has the stages, the drains' room, then the barriers

#ifndef KERNELS_TILE_CUDA_CHANNEL_H_
#define KERNELS_TILE_CUDA_CHANNEL_H_

#include "kernels/tile/cuda/fill.h"
#include "kernels/tile/cuda/ring.h"
#include "kernels/tile/cuda/scores.h"
#include "kernels/tile/cuda/tma.h"

namespace tilepool::tile {

// Where each ring's barriers are, as PairwiseBarrierBytes counts them.
template <typename Plan>
struct Rings {
  TILE_INLINE static u32 OfQueries(int dot) {
    return SharedMemory() + Plan::kBarriersOffset + (dot * Ring<1>::kBytes);
  }
  TILE_INLINE static u32 OfSteps(int operand) {
    return OfQueries(2) + (operand * Ring<Plan::kStages>::kBytes);
  }
  TILE_INLINE static u32 OfTickets() { return OfSteps(4); }
};

// One operand's stages, from the fillers to the planes.
template <typename Plan, typename Operand, int kStages>
class Channel {
 public:
  static constexpr int kFillers = Plan::kThreads - Plan::kMergeThreads;

  // Every thread of the cube must make it.
  TILE_INLINE explicit Channel(u32 barriers) : ring_(barriers) {
    ring_.Initialize(kByTma ? 1 : kFillers, Plan::kMergeThreads / kPlaneThreads);
  }

  // Fills the next stage with the step at `at`, once it is free.
  TILE_INLINE void Send(Plan& plan, const TensorMap* const* maps, const Point<Plan>& at,
                        const Point<Plan>& end) {
    const u32 thread = threadIdx.x - Plan::kMergeThreads;
    if constexpr (!kByTma) {
      const typename Fill<Plan, Operand, kFillers>::Seat seat(plan, thread);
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
    __syncwarp();  // Or else the other lanes would run steps ahead of the first.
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

// For an operand that a kernel lacks.
struct NoChannel {
  TILE_INLINE explicit NoChannel(u32 /*barriers*/) {}
  TILE_INLINE static void Send(const auto&...) {}
  TILE_INLINE static u32 Receive() { return 0; }
  TILE_INLINE static void Release() {}
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_CHANNEL_H_
