// Combines the totals that different threads hold for one result: by shuffles within a warp, then
// through shared memory. The order is fixed, so the bits are too.

#ifndef KERNELS_TILE_CUDA_FOLD_H_
#define KERNELS_TILE_CUDA_FOLD_H_

#include "kernels/tile/cuda/shared.h"
#include "kernels/tile/cuda/spill.h"
#include "kernels/tile/long_sum.h"
#include "kernels/tile/siblings.h"

namespace tilepool::tile {

// Calls `visit(number)` with a reference to each number in the first `kUsed` lanes of a total.
template <int kUsed, typename T>
TILE_INLINE void ForEachNumber(Line<T>& total, auto visit) {
  TILE_UNROLL
  for (int lane = 0; lane < kUsed; ++lane) visit(total[lane]);
}

template <int kUsed, typename T, typename Position>
TILE_INLINE void ForEachNumber(Candidates<T, Position>& total, auto visit) {
  ForEachNumber<kUsed>(total.value, visit);
  ForEachNumber<kUsed>(total.position, visit);
}

template <int kUsed, typename T>
TILE_INLINE void ForEachNumber(Balance<T>& total, auto visit) {
  ForEachNumber<kUsed>(total.recent, visit);
  ForEachNumber<kUsed>(total.banked, visit);
}

template <int kUsed, typename T, int kCount>
TILE_INLINE void ForEachNumber(Each<T, kCount>& total, auto visit) {
  TILE_UNROLL
  for (T& member : total.members) ForEachNumber<kUsed>(member, visit);
}

// What one lane of a total takes.
template <typename Total>
inline constexpr int kLaneBytes = sizeof(Total) / kLanes;
template <typename T, typename Position>
inline constexpr int kLaneBytes<Candidates<T, Position>> = sizeof(T) + sizeof(Position);

// What the numbers of its first `kUsed` lanes take.
template <typename Monoid, int kUsed>
inline constexpr int kTotalBytes = kUsed * kLaneBytes<typename Monoid::Total>;

// The total over the threads whose numbers differ only in `kBits`, in the first of them. Every
// thread of the cube must call it.
template <typename Monoid, int kUsed, int kThreads, u32 kBits>
TILE_INLINE auto FoldThreads(typename Monoid::Total total) {
  constexpr u32 kWarp = kThreads >= kPlaneThreads ? ~0U : (1U << (kThreads % kPlaneThreads)) - 1;
  Unroll<5>([&](auto bit) TILE_LAMBDA {
    if constexpr (((kBits >> bit) & 1) != 0) {
      auto other = total;
      ForEachNumber<kUsed>(other, [&](auto& number) TILE_LAMBDA {
        number = __shfl_xor_sync(kWarp, number, 1 << bit);
      });
      total = Monoid::Combine(total, other);
    }
  });

  constexpr u32 kAcross = kBits / kPlaneThreads * kPlaneThreads;
  if constexpr (kAcross != 0) {
    void* const shared = SharedPointer();
    Spill<kThreads> mine(shared, 0, 0, threadIdx.x);
    ForEachNumber<kUsed>(total, [&](auto number) TILE_LAMBDA { mine.Put(number); });
    __syncthreads();
    if ((threadIdx.x & kBits) == 0) {
      TILE_UNROLL
      for (u32 warp = kPlaneThreads; warp <= kAcross; warp += kPlaneThreads) {
        if ((warp & ~kAcross) != 0) continue;
        Spill<kThreads> theirs(shared, 0, 0, threadIdx.x + warp);
        auto other = total;
        ForEachNumber<kUsed>(other, [&](auto& number) TILE_LAMBDA { theirs.Take(number); });
        total = Monoid::Combine(total, other);
      }
    }
    __syncthreads();
  }
  return total;
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_FOLD_H_
