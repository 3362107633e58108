// The polynomial that erfc and GELU are made from, on all targets.

#ifndef KERNELS_TILE_ERFC_FIT_H_
#define KERNELS_TILE_ERFC_FIT_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

// A minimax fit, to 6e-8 relative, of erfc(x) exp(x * x) / t, where t is 1 / (0.4 x + 1), for x
// from 0 to where erfc underflows in f32. The constant term is first.
inline constexpr struct {
  enum : u8 { kCount = 9 };
  f32 terms[kCount];
} kErfcFit = {{0.225636961F, 0.226396922F, 0.202214663F, 0.192124826F, 0.0827102644F, 0.0837225341F,
               0.0876662817F, -0.14208618F, 0.0416137917F}};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_ERFC_FIT_H_
