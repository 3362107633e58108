// Where sums wait outside registers: between slices, between the passes of a split, or on their
// way to another warp.

#ifndef KERNELS_TILE_CUDA_SPILL_H_
#define KERNELS_TILE_CUDA_SPILL_H_

#include "kernels/tile/cuda/memory.h"

namespace tilepool::tile {

// One thread's words among those of `kThreads` threads, interleaved so that accesses coalesce.
template <int kThreads>
class Spill {
 public:
  // Takes record `number` of an array in which each thread has `bytes` of each.
  TILE_INLINE Spill(void* records, i64 number, int bytes, u32 thread)
      : next_(static_cast<u32*>(records) + (number * (bytes / 4) * kThreads) + thread),
        thread_(thread) {}

  template <typename T>
  TILE_INLINE void Put(T number) {
    Bits<sizeof(T)> bits;
    SetField(bits.words, 0, number);
    TILE_UNROLL
    for (const u32 word : bits.words) *Advance() = word;
  }

  template <typename T>
  TILE_INLINE void Take(T& number) {
    Bits<sizeof(T)> bits;
    TILE_UNROLL
    for (u32& word : bits.words) word = *Advance();
    number = FieldOf<T>(bits.words, 0);
  }

  // These move 16 bytes at once. They do not mix with the others in one record.
  TILE_INLINE void PutWide(Bits<16> bits) { WriteBits<16>(AdvanceWide(), bits); }
  TILE_INLINE Bits<16> TakeWide() { return ReadBits<16, 16>(AdvanceWide()); }
  TILE_INLINE void Skip(u32 bytes) { next_ += bytes / 4 * kThreads; }

 private:
  TILE_INLINE u32* AdvanceWide() {
    return (next_ += 4 * kThreads) - (4 * kThreads) + (3 * thread_);
  }
  TILE_INLINE u32* Advance() { return (next_ += kThreads) - kThreads; }

  u32* next_;
  u32 thread_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SPILL_H_
