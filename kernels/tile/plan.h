// What the emitted part of a kernel builds on. That part is one struct, a plan, whose members are
// listed by its target's entry.h and by its family's header.

#ifndef KERNELS_TILE_PLAN_H_
#define KERNELS_TILE_PLAN_H_

#include "kernels/tile/functions.h"  // IWYU pragma: export
#include "kernels/tile/list.h"       // IWYU pragma: export
#include "kernels/tile/step.h"       // IWYU pragma: export
#include "kernels/tile/tensor.h"     // IWYU pragma: export

namespace tilepool::tile {

// A copy of the arguments, which no store can alias, so they stay in registers.
template <int kCount>
class PlanBase {
 public:
  static constexpr int kArguments = kCount;

  TILE_INLINE explicit PlanBase(const Argument* arguments) {
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) arguments_[i] = arguments[i];
  }

  TILE_INLINE void Replace(int index, Argument argument) { arguments_[index] = argument; }

  [[nodiscard]] TILE_INLINE int fault() const { return fault_; }

 protected:
  template <typename Format, int kMultiple = 1>
  [[nodiscard]] TILE_INLINE Tensor<Format, kMultiple> tensor(int slot) const {
    return Tensor<Format, kMultiple>(arguments_[slot]);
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

#endif  // KERNELS_TILE_PLAN_H_
