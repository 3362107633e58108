// The verbs that each target defines in its own way. What lies directly in tile/ is written once
// for all targets, and reaches them only through this.

#ifndef KERNELS_TILE_TARGET_H_
#define KERNELS_TILE_TARGET_H_

// IWYU pragma: begin_exports
#ifdef __CUDACC__
#include "kernels/tile/cuda/line.h"
#include "kernels/tile/cuda/math.h"
#include "kernels/tile/cuda/memory.h"
#else
#include "kernels/tile/cpu/line.h"
#include "kernels/tile/cpu/math.h"
#include "kernels/tile/cpu/memory.h"
#endif
// IWYU pragma: end_exports

#endif  // KERNELS_TILE_TARGET_H_
