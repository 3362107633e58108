// What the emitted part of a kernel builds on. That part is one struct, a plan, which has:
//
//   kWhole    by axis: its extent if every step covers it, and otherwise -1
//   kResults  the result axes, in the order in which they are written
//   kPeels    whether full lines are worth code of their own
//   Write     the epilogue and the store, for one line of results
//
// and whatever its family's header asks for.

#ifndef KERNELS_TILE_PLAN_H_
#define KERNELS_TILE_PLAN_H_

#include "kernels/tile/box.h"        // IWYU pragma: export
#include "kernels/tile/functions.h"  // IWYU pragma: export
#include "kernels/tile/step.h"       // IWYU pragma: export
#include "kernels/tile/tensor.h"     // IWYU pragma: export

namespace tilepool::tile {

// A copy of the arguments, which no store can alias, so they stay in registers.
template <int kCount>
class PlanBase {
 public:
  TILE_INLINE explicit PlanBase(const Argument* arguments) {
    __builtin_memcpy(arguments_, arguments, sizeof(arguments_));
  }

  [[nodiscard]] TILE_INLINE int fault() const { return fault_; }

 protected:
  template <typename Format>
  [[nodiscard]] TILE_INLINE Tensor<Format> tensor(int slot) const {
    return Tensor<Format>(arguments_[slot]);
  }

  template <typename T>
  [[nodiscard]] TILE_INLINE T scalar(int index) const {
    if constexpr (kIsFloat<T>) {
      return static_cast<T>(BitCast<f64>(arguments_[index]));
    } else {
      return static_cast<T>(arguments_[index]);
    }
  }

  // Fails the launch with `fault` if one of `lanes` is not inside.
  TILE_INLINE void Check(auto lanes, auto inside, int fault) {
    if (Any(Both(lanes, Not(inside)))) fault_ = fault;
  }

 private:
  Argument arguments_[kCount];
  int fault_ = 0;
};

}  // namespace tilepool::tile

// Defines the kernel's Entry.
#define TILE_KERNEL(family, Plan)                                         \
  extern "C" int tilepool_step(const tilepool::tile::Argument* arguments, \
                               const tilepool::tile::Step* step) {        \
    Plan plan(arguments);                                                 \
    family(plan, *step);                                                  \
    return plan.fault();                                                  \
  }

#endif  // KERNELS_TILE_PLAN_H_
