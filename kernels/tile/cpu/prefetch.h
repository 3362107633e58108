// Fetches the next step's operands while this step multiplies.
//
// Staging reads many short runs, which a processor cannot foresee, and it has no arithmetic to hide
// the wait behind. So the runs are noted ahead, and the mma verb asks for a few cache lines at a
// time.

#ifndef KERNELS_TILE_CPU_PREFETCH_H_
#define KERNELS_TILE_CPU_PREFETCH_H_

#include "kernels/tile/cpu/box.h"
#include "kernels/tile/cpu/loops.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

// Addresses. They need not be valid, since a prefetch never faults.
struct Run {
  u64 begin;
  u64 end;
};

// Goes through a list of runs, `rate` cache lines at a time.
struct Prefetcher {
  const Run* next;
  const Run* last;
  i64 rate;
  Run run = {};

  TILE_INLINE void Advance() {
    if (rate == 0) [[likely]]
      return;
    u64 address = run.begin;
    for (i64 left = rate; left > 0; --left, address += kCacheLine) {
      if (address >= run.end) [[unlikely]] {
        if (next == last) {
          rate = 0;
          return;
        }
        run = *next++;
        address = run.begin;
      }
      PrefetchFar(address);
    }
    run.begin = address;
  }
};

class Runs {
 public:
  // Notes what `box` has of `tensor`, whose elements are at `position(at)`. That is a run for each
  // point on `kAxes`: on the other axes it lies close together, and in order.
  template <typename Plan, List kAxes>
  TILE_INLINE void Add(const Box<Plan>& box, auto tensor, auto position) {
    ForEachPoint<kAxes>(box, CornerOf<Plan>(box), [&](auto first) TILE_LAMBDA {
      Point<Plan> last;
      TILE_UNROLL
      for (int axis = 0; axis < Plan::kWhole.size; ++axis) last[axis] = box[axis].end - 1;
      TILE_UNROLL
      for (int i = 0; i < kAxes.size; ++i) last[kAxes[i]] = first[kAxes[i]];
      Add({.begin = tensor.AddressOf(position(first)) & -kCacheLine,
           .end = tensor.AddressOf(position(last)) + 1});
    });
  }

  TILE_INLINE void Add(Run run) {
    if (count_ == kMostRuns) return;
    runs_[count_++] = run;
    lines_ += Pieces(Greatest(static_cast<i64>(run.end - run.begin), 0), kCacheLine);
  }

  // One that gets through them all in `turns` calls of Advance.
  [[nodiscard]] TILE_INLINE Prefetcher Spread(i64 turns) const {
    return {.next = runs_,
            .last = runs_ + count_,
            .rate = Least(Pieces(lines_, Greatest(turns, 1)), kMostRate)};
  }

 private:
  static constexpr int kMostRuns = 2048;
  static constexpr int kMostRate = 32;

  Run runs_[kMostRuns];
  int count_ = 0;
  i64 lines_ = 0;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_PREFETCH_H_
