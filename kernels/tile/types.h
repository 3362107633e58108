// Lists of types.

#ifndef KERNELS_TILE_TYPES_H_
#define KERNELS_TILE_TYPES_H_

namespace tilepool::tile {

// Passed as an argument, it lets a function take the first and hand on the rest.
template <typename... Members>
struct Types {};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_TYPES_H_
