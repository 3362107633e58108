// How the threads of a cube share a block that is evaluated where its operands lie. The plan has:
//
//   kLineAxis    that lines run along, or -1
//   kCrossAxis   -1, or another axis on which a thread has a line's worth of neighbouring points
//   kThreadBits  for each bit of a thread's number, lowest first, the axis that it moves along
//   kRepeats     by axis: how many lines or points each thread takes
//
// Neighbouring threads take neighbouring lines, and a thread's repeats lie beyond all of those.

#ifndef KERNELS_TILE_CUDA_UNITS_H_
#define KERNELS_TILE_CUDA_UNITS_H_

#include "kernels/tile/cuda/box.h"

namespace tilepool::tile {

template <typename Plan>
class Units {
 public:
  // The bits of a thread's number that move along `axes`.
  static constexpr u32 BitsOn(List axes) {
    u32 bits = 0;
    for (int bit = 0; bit < Plan::kThreadBits.size; ++bit)
      bits |= axes.Has(Plan::kThreadBits[bit]) ? 1U << bit : 0;
    return bits;
  }

  static constexpr int ThreadsOn(List axes) {
    int threads = 1;
    for (u32 bits = BitsOn(axes); bits != 0; bits &= bits - 1) threads *= 2;
    return threads;
  }

  // This thread's number among those that differ only on `kAxes`.
  template <List kAxes>
  TILE_INLINE static u32 NumberOn() {
    return Compress<BitsOn(kAxes)>(threadIdx.x);
  }

  // `at`, moved to this thread's first point on `kAxes`.
  template <List kAxes>
  TILE_INLINE static Point<Plan> First(Point<Plan> at) {
    ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
      at[axis] += static_cast<Index>(NumberOn<List{axis.kValue}>()) *
                  (axis == Plan::kLineAxis || axis == Plan::kCrossAxis ? kLanes : 1);
    });
    return at;
  }

  // `first`, moved to repeat `number` on `kAxes`.
  template <List kAxes>
  TILE_INLINE static Point<Plan> Repeat(Point<Plan> first, u32 number) {
    ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
      constexpr u32 kRepeats = Plan::kRepeats[axis];
      constexpr Index kStride = Plan::kBlock[axis] / kRepeats;
      first[axis] += static_cast<Index>(number % kRepeats) * kStride;
      number /= kRepeats;
    });
    return first;
  }

  // Whether every lane of every repeat on `kAxes` is short of `end`.
  template <List kAxes>
  TILE_INLINE static bool AreAllInside(const Point<Plan>& first, const Point<Plan>& end) {
    constexpr int kLast = VolumeOf(kAxes, Plan::kRepeats) - 1;
    Point<Plan> last = Repeat<kAxes>(first, kLast);
    if constexpr (kAxes.Has(Plan::kLineAxis)) last[Plan::kLineAxis] += kLanes - 1;
    return IsInside<Plan, kAxes>(last, end);
  }

  // Calls `visit(at)` for the repeats on `kAxes` that start short of `end`. It is the rare way, and
  // so a real loop.
  template <List kAxes>
  TILE_INLINE static void ForEachInside(const Point<Plan>& first, const Point<Plan>& end,
                                        auto visit) {
    constexpr int kCount = VolumeOf(kAxes, Plan::kRepeats);
#pragma unroll 1
    for (int repeat = 0; repeat < kCount; ++repeat) {
      const Point<Plan> at = Repeat<kAxes>(first, repeat);
      if (IsInside<Plan, kAxes>(at, end)) visit(at);
    }
  }

  // The lanes of the line at `at` that are short of `end`.
  TILE_INLINE static auto LanesAt(const Point<Plan>& at, const Point<Plan>& end) {
    if constexpr (Plan::kLineAxis < 0 || Plan::kWholeLines.Has(Plan::kLineAxis)) {
      return AllLanes();
    } else {
      return FirstLanes(end[Plan::kLineAxis] - at[Plan::kLineAxis]);
    }
  }

 private:
  // The bits of `number` that `kMask` has, side by side.
  template <u32 kMask>
  TILE_INLINE static u32 Compress(u32 number) {
    if constexpr (kMask == 0) {
      return 0;
    } else {
      constexpr u32 kLowest = kMask & -kMask;
      constexpr u32 kRun = kMask & ~(kMask + kLowest);
      return ((number & kRun) / kLowest) +
             (Compress<kMask - kRun>(number) * ((kRun / kLowest) + 1));
    }
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_UNITS_H_
