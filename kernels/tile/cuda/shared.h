// A cube's shared memory, by the 32-bit addresses that its instructions take.

#ifndef KERNELS_TILE_CUDA_SHARED_H_
#define KERNELS_TILE_CUDA_SHARED_H_

#include "kernels/tile/cuda/memory.h"

namespace tilepool::tile {

inline constexpr int kPlaneThreads = 32;

// Where it starts: on a multiple of 1024 bytes, as the swizzles need.
TILE_INLINE u32 SharedMemory() {
  extern __shared__ __align__(1024) u8 shared_memory[];
  return __cvta_generic_to_shared(shared_memory);
}

// The address must be a multiple of the size, or of 16.
template <int kBytes>
TILE_INLINE Bits<kBytes> ReadShared(u32 address) {
  return ReadBits<kBytes, 16>(__cvta_shared_to_generic(address));
}

template <int kBytes>
TILE_INLINE void WriteShared(u32 address, Bits<kBytes> bits) {
  WriteBits<16>(__cvta_shared_to_generic(address), bits);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SHARED_H_
