// The verbs that each target defines in its own way. The rest of tile/, and the families that have
// one body for all targets, reach them only through this.

#ifndef KERNELS_TILE_TARGET_H_
#define KERNELS_TILE_TARGET_H_

#include "kernels/tile/cpu/line.h"    // IWYU pragma: export
#include "kernels/tile/cpu/loops.h"   // IWYU pragma: export
#include "kernels/tile/cpu/memory.h"  // IWYU pragma: export

#endif  // KERNELS_TILE_TARGET_H_
