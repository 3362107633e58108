// Moves lines of plain numbers to and from global memory. Lanes that take no part touch nothing,
// whatever their addresses, and are read as 0. `kAlignment` is the bytes that an address is known
// to be a multiple of, which decides how wide each access is.

#ifndef KERNELS_TILE_CUDA_MEMORY_H_
#define KERNELS_TILE_CUDA_MEMORY_H_

#include "kernels/tile/cuda/line.h"

namespace tilepool::tile {

// Not __cvta_global_to_generic, on which NVRTC 13.0's optimiser can loop for ever.
TILE_INLINE void* PointerTo(u64 address) {
  void* pointer = reinterpret_cast<void*>(address);
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

// The bits of a line, as they lie in memory.
template <int kBytes>
struct Bits {
  u32 words[Pieces(kBytes, 4)] = {};
};

// What one instruction moves.
template <int kBytes>
struct alignas(kBytes) Access {
  u32 words[kBytes / 4];
};

template <int kBytes, int kAlignment>
TILE_INLINE Bits<kBytes> ReadBits(const void* from) {
  constexpr int kWidth = Least(Least(kBytes, kAlignment), 16);
  Bits<kBytes> bits;
  TILE_UNROLL
  for (int i = 0; i < kBytes / kWidth; ++i) {
    if constexpr (kWidth >= 4) {
      const auto access = static_cast<const Access<kWidth>*>(from)[i];
      TILE_UNROLL
      for (int j = 0; j < kWidth / 4; ++j) bits.words[(i * kWidth / 4) + j] = access.words[j];
    } else {
      const u32 part =
          kWidth == 2 ? static_cast<const u16*>(from)[i] : static_cast<const u8*>(from)[i];
      bits.words[i * kWidth / 4] |= part << (i * kWidth % 4 * 8);
    }
  }
  return bits;
}

// Reads 8 or 16 aligned bytes, which leave the L1 cache to data that is read again.
template <int kBytes>
TILE_INLINE Bits<kBytes> ReadOnce(u64 address) {
  Bits<kBytes> bits;
  u32* to = bits.words;
  if constexpr (kBytes == 16) {
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "l"(address));
  } else {
    static_assert(kBytes == 8);
    asm volatile("ld.global.L1::no_allocate.L2::128B.v2.b32 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1])
                 : "l"(address));
  }
  return bits;
}

template <int kAlignment, int kBytes>
TILE_INLINE void WriteBits(void* to, Bits<kBytes> bits) {
  constexpr int kWidth = Least(Least(kBytes, kAlignment), 16);
  TILE_UNROLL
  for (int i = 0; i < kBytes / kWidth; ++i) {
    const u32* words = bits.words + (i * kWidth / 4);
    if constexpr (kWidth >= 4) {
      Access<kWidth> access;
      TILE_UNROLL
      for (int j = 0; j < kWidth / 4; ++j) access.words[j] = words[j];
      static_cast<Access<kWidth>*>(to)[i] = access;
    } else if constexpr (kWidth == 2) {
      static_cast<u16*>(to)[i] = *words >> (i % 2 * 16);
    } else {
      static_cast<u8*>(to)[i] = *words >> (i % 4 * 8);
    }
  }
}

// Element number `index` of `words`, in which each has `kBits`.
template <typename T, int kBits = 8 * sizeof(T)>
TILE_INLINE T FieldOf(const u32* words, int index) {
  const u32* word = words + (index * kBits / 32);
  if constexpr (kBits == 64) {
    return BitCast<T>(word[0] | (static_cast<u64>(word[1]) << 32));
  } else if constexpr (kBits == 32) {
    return BitCast<T>(*word);
  } else {
    return static_cast<T>((*word >> (index * kBits % 32)) & ((1U << kBits) - 1));
  }
}

// The field must hold zeros.
template <typename T, int kBits = 8 * sizeof(T)>
TILE_INLINE void SetField(u32* words, int index, T value) {
  u32* word = words + (index * kBits / 32);
  if constexpr (kBits == 64) {
    word[0] = BitCast<u64>(value);
    word[1] = BitCast<u64>(value) >> 32;
  } else if constexpr (kBits == 32) {
    *word = BitCast<u32>(value);
  } else {
    *word |= (static_cast<u32>(value) & ((1U << kBits) - 1)) << (index * kBits % 32);
  }
}

template <typename T, int kBits = 8 * sizeof(T)>
TILE_INLINE Line<T> Unpack(const auto& bits) {
  return LineOf([&](int lane) TILE_LAMBDA { return FieldOf<T, kBits>(bits.words, lane); });
}

template <typename T, int kBits = 8 * sizeof(T)>
TILE_INLINE auto Pack(Line<T> line) {
  Bits<Pieces(i64{kLanes} * kBits, 8)> bits;
  TILE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) SetField<T, kBits>(bits.words, lane, line[lane]);
  return bits;
}

// The bytes of `low` and `high` that the lowest four nibbles of `choices` name, from 0 to 7.
TILE_INLINE u32 ChooseBytes(u32 low, u32 high, u32 choices) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(choices));
  return low;
}

// A CPU needs a copy in memory to pick lanes from. Here their loops are unrolled.
TILE_INLINE auto Indexable(auto line) { return line; }

// Calls `visit(lane)` for the lanes that take part, in order.
TILE_INLINE void ForEachLane(auto lanes, auto visit) {
  const Mask mask = MaskOf(lanes);
  TILE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    if (mask[lane]) visit(lane);
  }
}

template <int kAlignment, typename T, typename Lanes>
TILE_INLINE Line<T> ReadLine(const T* from, Lanes lanes) {
  Line<T> line;
  if constexpr (kSame<Lanes, Mask> || kAlignment == sizeof(T)) {
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA { line[lane] = from[lane]; });
  } else if (MaskOf(lanes)[0]) {
    line = Unpack<T>(ReadBits<sizeof(line), kAlignment>(from));
  }
  return line;
}

// The lanes of a line as tensor cores leave a row's sums: in pairs, each 8 elements after the last.
// Only the elements before `end` take part, which is even.
struct PairedLanes {
  int end;
};

template <int kAlignment, typename T>
TILE_INLINE Line<T> ReadLine(const T* from, PairedLanes lanes) {
  Line<T> line;
  TILE_UNROLL
  for (int lane = 0; lane < kLanes; lane += 2) {
    Bits<2 * sizeof(T)> pair;
    if (4 * lane < lanes.end) pair = ReadBits<2 * sizeof(T), kAlignment>(from + (4 * lane));
    line[lane] = FieldOf<T>(pair.words, 0);
    line[lane + 1] = FieldOf<T>(pair.words, 1);
  }
  return line;
}

TILE_INLINE void PrefetchToL2(u64 address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <int kAlignment, typename T, typename Lanes>
TILE_INLINE void WriteLine(T* to, Line<T> line, Lanes lanes) {
  if constexpr (kSame<Lanes, Mask> || kAlignment == sizeof(T)) {
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA { to[lane] = line[lane]; });
  } else if (MaskOf(lanes)[0]) {
    WriteBits<kAlignment>(to, Pack(line));
  }
}

// A line of `kBits`-bit codes that starts on a byte.
template <int kBits, int kAlignment>
TILE_INLINE Line<u32> ReadPacked(const u8* from) {
  return Unpack<u32, kBits>(ReadBits<Pieces(i64{kLanes} * kBits, 8), kAlignment>(from));
}

template <int kBits, int kAlignment>
TILE_INLINE void WritePacked(u8* to, Line<u32> codes) {
  WriteBits<kAlignment>(to, Pack<u32, kBits>(codes));
}

template <typename T, typename Position>
TILE_INLINE Line<T> GatherLine(const T* base, Line<Position> positions, Mask lanes) {
  Line<T> line;
  ForEachLane(lanes, [&](int lane) TILE_LAMBDA { line[lane] = base[positions[lane]]; });
  return line;
}

using AtomicWide = unsigned long long;  // NOLINT(google-runtime-int): CUDA's atomics take this.

// Returns what was there before.
template <typename T>
TILE_INLINE T AddAtomically(T* place, T addend) {
  if constexpr (kIsFloat<T>) {
    return atomicAdd(place, addend);
  } else if constexpr (sizeof(T) == 4) {
    return atomicAdd(reinterpret_cast<u32*>(place), static_cast<u32>(addend));
  } else {
    return atomicAdd(reinterpret_cast<AtomicWide*>(place), static_cast<AtomicWide>(addend));
  }
}

// Replaces `*word` by `change` of it, whatever other threads do to it meanwhile.
template <typename Word>
TILE_INLINE void UpdateWord(Word* word, auto change) {
  Word seen = *static_cast<volatile Word*>(word);
  for (Word expected = ~seen; seen != expected;) {
    expected = seen;
    if (const Word wanted = change(seen); wanted != seen) seen = atomicCAS(word, expected, wanted);
  }
}

// The same for any number. A short one is changed through the word that holds it, which every
// allocation has whole.
template <typename T>
TILE_INLINE void UpdateAtomically(T* place, auto change) {
  if constexpr (sizeof(T) == 8) {
    UpdateWord(reinterpret_cast<AtomicWide*>(place), [&](AtomicWide old) TILE_LAMBDA {
      return BitCast<AtomicWide>(change(BitCast<T>(old)));
    });
  } else {
    const u32 byte = reinterpret_cast<u64>(place) % 4;
    const u32 others = ~((~0U >> (32 - (8 * sizeof(T)))) << (8 * byte));
    UpdateWord(reinterpret_cast<u32*>(reinterpret_cast<u8*>(place) - byte),
               [&](u32 old) TILE_LAMBDA {
                 const u32 moved = old >> (8 * byte);
                 u32 field = 0;
                 SetField<T>(&field, 0, change(FieldOf<T>(&moved, 0)));
                 return (old & others) | (field << (8 * byte));
               });
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_MEMORY_H_
