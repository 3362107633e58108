// The language's float functions: the target's own, and those that are made from them.

#ifndef KERNELS_TILE_FUNCTIONS_H_
#define KERNELS_TILE_FUNCTIONS_H_

#include "kernels/tile/arithmetic.h"

#ifdef __CUDACC__
#include "kernels/tile/cuda/functions.h"  // IWYU pragma: export
#else
#include "kernels/tile/cpu/functions.h"
#include "kernels/tile/cpu/special_functions.h"  // IWYU pragma: export
#endif

namespace tilepool::tile {

template <typename V>
inline V Sigmoid(V x) {
  return 1 / (1 + Exp(-x));
}

template <typename V>
inline V Silu(V x) {
  return x / (1 + Exp(-x));
}

template <typename V>
inline V Softplus(V x) {
  return Maximum(x, V(0)) + Log1p(Exp(-Abs(x)));
}

template <typename V>
TILE_INLINE V Copysign(V size, V sign) {
  return CopySign(size, sign);
}

// Whole half turns are taken off before pi comes in, so that it is exactly 0 at the integers.
template <typename V>
inline V Sinc(V x) {
  constexpr auto kHalfTurn = static_cast<ElementOf<V>>(kPi);
  const V whole = Round(x);
  const V sine = Sin((x - whole) * kHalfTurn);
  return x == 0 ? V(1) : (Floor(whole / 2) == whole / 2 ? sine : -sine) / (x * kHalfTurn);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_FUNCTIONS_H_
