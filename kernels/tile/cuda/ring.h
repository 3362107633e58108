// The mbarriers by which fillers hand stages to the planes that multiply, and get them back.

#ifndef KERNELS_TILE_CUDA_RING_H_
#define KERNELS_TILE_CUDA_RING_H_

#include "kernels/tile/cuda/shared.h"

namespace tilepool::tile {

class Barrier {
 public:
  TILE_INLINE explicit Barrier(u32 address) : address_(address) {}

  [[nodiscard]] TILE_INLINE u32 address() const { return address_; }

  TILE_INLINE void Initialize(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address_), "r"(arrivals)
                 : "memory");
  }

  TILE_INLINE void Arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address_) : "memory");
  }

  // Arrives once this thread's cp.async copies have landed.
  TILE_INLINE void ArriveAfterCopies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address_) : "memory");
  }

  // For a warp that is done with a stage. It tells this barrier in each member of the cluster.
  template <int kMembers = 1>
  TILE_INLINE void ArriveAsWarp() const {
    const u32 lane = threadIdx.x % kPlaneThreads;
    if constexpr (kMembers == 1) {
      if (lane == 0) Arrive();
    } else if (lane < kMembers) {
      asm volatile(
          "{\n.reg .b32 theirs;\nmapa.shared::cluster.u32 theirs, %0, %1;\n"
          "mbarrier.arrive.shared::cluster.b64 _, [theirs];\n}" ::"r"(address_),
          "r"(lane)
          : "memory");
    }
  }

  // Arrives, and holds the phase open until TMA has delivered `bytes`.
  TILE_INLINE void Expect(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address_),
                 "r"(bytes)
                 : "memory");
  }

  // Waits for the end of the phase that has `parity`. On a new barrier, 1 has ended.
  TILE_INLINE void Await(u32 parity) const {
    asm volatile(
        "{\n.reg .pred ended;\nAGAIN:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra AGAIN;\n}" ::"r"(address_),
        "r"(parity)
        : "memory");
  }

 private:
  u32 address_;
};

// Orders this thread's earlier writes to shared memory before what TMA and wgmma do afterwards.
TILE_INLINE void FenceForAsyncReaders() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Every thread of the cluster must call it. Members meet once their barriers are made, and before
// they exit, since each uses the other's shared memory.
template <bool kFirst>
TILE_INLINE void MeetCluster() {
  __syncwarp();
  if constexpr (kFirst) asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

// A filler gives up the registers that a plane then takes. The plan has kFillerRegisters and
// kPlaneRegisters, which are what each thread is left with; or 0 if none change hands.
template <typename Plan>
TILE_INLINE void GiveRegisters() {
  if constexpr (Plan::kFillerRegisters > 0)
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Plan::kFillerRegisters));
}
template <typename Plan>
TILE_INLINE void TakeRegisters() {
  if constexpr (Plan::kPlaneRegisters > 0)
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Plan::kPlaneRegisters));
}

// A place in the ring. Each thread keeps its own, which goes on from one block to the next.
template <int kStages>
class Ring {
 public:
  static constexpr u32 kBytes = kBarrierPairBytes * kStages;  // Of its barriers, in shared memory.

  TILE_INLINE explicit Ring(u32 barriers) : barriers_(barriers) {}

  // Every thread of the cube must call it, first.
  TILE_INLINE void Initialize(int fillings, int emptyings) const {
    if (threadIdx.x == 0) {
      Ring place = *this;
      for (int i = 0; i < kStages; ++i, place.Next()) {
        place.full().Initialize(fillings);
        place.empty().Initialize(emptyings);
      }
      FenceForAsyncReaders();
    }
    __syncthreads();
  }

  [[nodiscard]] TILE_INLINE u32 stage() const { return stage_; }
  [[nodiscard]] TILE_INLINE Barrier full() const {
    return Barrier(barriers_ + (kBarrierPairBytes * stage_));
  }
  [[nodiscard]] TILE_INLINE Barrier empty() const { return Barrier(full().address() + 8); }

  TILE_INLINE void AwaitFull() const { full().Await(lap_); }
  TILE_INLINE void AwaitEmpty() const { empty().Await(lap_ ^ 1); }

  TILE_INLINE void Next() {
    if (++stage_ < kStages) return;
    stage_ = 0;
    lap_ ^= 1;
  }
  TILE_INLINE void Skip(u32 steps) {
    lap_ ^= (stage_ + steps) / kStages % 2;
    stage_ = (stage_ + steps) % kStages;
  }

 private:
  u32 barriers_;
  u32 stage_ = 0;
  u32 lap_ = 0;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_RING_H_
