// A cube's shared memory, by the 32-bit addresses that its instructions take.

#ifndef KERNELS_TILE_CUDA_SHARED_H_
#define KERNELS_TILE_CUDA_SHARED_H_

#include "kernels/tile/cuda/memory.h"
#include "kernels/tile/cuda/room.h"

namespace tilepool::tile {

inline constexpr int kPlaneThreads = 32;

// Where it starts.
TILE_INLINE void* SharedPointer() {
  extern __shared__ __align__(kStageAlignment) u8 shared_memory[];
  return shared_memory;
}
TILE_INLINE u32 SharedMemory() { return __cvta_generic_to_shared(SharedPointer()); }

// For all of these, the address must be a multiple of the size.
TILE_INLINE Bits<16> ReadShared(u32 address) {
  Bits<16> bits;
  u32* to = bits.words;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(address)
               : "memory");
  return bits;
}

TILE_INLINE u32 ReadSharedWord(u32 address) {
  u32 word;
  asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
  return word;
}

TILE_INLINE Bits<8> ReadSharedPair(u32 address) {
  Bits<8> bits;
  asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
               : "=r"(bits.words[0]), "=r"(bits.words[1])
               : "r"(address)
               : "memory");
  return bits;
}

template <int kBytes>
TILE_INLINE void WriteShared(u32 address, Bits<kBytes> bits) {
  const u32* from = bits.words;
  if constexpr (kBytes == 16) {
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(from[0]),
                 "r"(from[1]), "r"(from[2]), "r"(from[3])
                 : "memory");
  } else if constexpr (kBytes == 8) {
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(from[0]), "r"(from[1])
                 : "memory");
  } else {
    static_assert(kBytes == 4);
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(from[0]) : "memory");
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SHARED_H_
