// Loops whose counter is a constant, so that it can index a plan's lists and choose a register.

#ifndef KERNELS_TILE_CUDA_UNROLL_H_
#define KERNELS_TILE_CUDA_UNROLL_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

template <int... kNumbers>
struct Sequence {};

template <int kCount, int... kNumbers>
struct CountTo : CountTo<kCount - 1, kCount - 1, kNumbers...> {};

template <int... kNumbers>
struct CountTo<0, kNumbers...> {
  using Type = Sequence<kNumbers...>;
};

// Returns `use(Fixed<0>(), Fixed<1>(), ...)`.
template <int... kNumbers>
TILE_INLINE auto Spread(Sequence<kNumbers...>, auto use) {
  return use(Fixed<kNumbers>()...);
}

// Calls `visit(Fixed<i>())` for each i below `kCount`, in order.
template <int kCount>
TILE_INLINE void Unroll(auto visit) {
  Spread(typename CountTo<kCount>::Type(), [&](auto... i) TILE_LAMBDA { (visit(i), ...); });
}

// Calls `evaluate(Fixed<i>())` for each i below `kCount`, and then what each of those returned. So
// all of their loads are under way before the first store.
template <int kCount>
TILE_INLINE void EvaluateThenStore(auto evaluate) {
  Spread(typename CountTo<kCount>::Type(), [&](auto... i) TILE_LAMBDA {
    [](auto... store) TILE_LAMBDA { (store(), ...); }(evaluate(i)...);
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_UNROLL_H_
