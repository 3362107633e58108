// Moves lines of plain numbers to and from memory. Lanes that take no part touch nothing, whatever
// their addresses, and are read as 0.

#ifndef KERNELS_TILE_CPU_MEMORY_H_
#define KERNELS_TILE_CPU_MEMORY_H_

#include "kernels/tile/cpu/line.h"

namespace tilepool::tile {

TILE_INLINE void* PointerTo(u64 address) { return reinterpret_cast<void*>(address); }

// Hides how a loop's place follows from its count, or the compiler would work it out afresh.
template <typename T>
TILE_INLINE T Opaque(T place) {
  asm("" : "+r"(place));
  return place;
}

// A CPU has no use for `kAlignment`, the bytes that the address is known to be a multiple of.
template <int kAlignment = 1, typename T>
TILE_INLINE Line<T> ReadLine(const T* from, AllLanes = {}) {
  Line<T> line;
  __builtin_memcpy(&line, from, sizeof(line));
  return line;
}

template <int kAlignment = 1, typename T>
TILE_INLINE Line<T> ReadLine(const T* from, bool lanes) {
  return lanes ? ReadLine(from) : Line<T>{};
}

template <int kAlignment = 1, typename T>
TILE_INLINE Line<T> ReadLine(const T* from, Mask lanes) {
  return __builtin_masked_load(lanes, from, Line<T>{});
}

// Stands for the first lane alone, where the compiler should know it.
struct FirstLane {};

template <int kAlignment = 1, typename T>
TILE_INLINE Line<T> ReadLine(const T* from, FirstLane) {
  return Line<T>{*from};
}

template <int kAlignment = 1, typename T>
TILE_INLINE void WriteLine(T* to, Line<T> line, FirstLane) {
  *to = line[0];
}

template <int kAlignment = 1, typename T>
TILE_INLINE void WriteLine(T* to, Line<T> line, AllLanes = {}) {
  __builtin_memcpy(to, &line, sizeof(line));
}

template <int kAlignment = 1, typename T>
TILE_INLINE void WriteLine(T* to, Line<T> line, bool lanes) {
  if (lanes) WriteLine(to, line);
}

template <int kAlignment = 1, typename T>
TILE_INLINE void WriteLine(T* to, Line<T> line, Mask lanes) {
  __builtin_masked_store(lanes, line, to);
}

// A line of `kBits`-bit codes that starts on a byte.
template <int kBits, int kAlignment>
TILE_INLINE Line<u32> ReadPacked(const u8* from) {
  constexpr int kBytes = kLanes * kBits / 8;
  u32 halves[2] = {};
  __builtin_memcpy(halves, from, Least(kBytes, 4));
  if constexpr (kBytes > 4) __builtin_memcpy(halves + 1, from + 4, 4);
  const Line<u32> shifts = Ramp<u32>(0, kBits);
  const Line<u32> words = shifts < 32 ? Splat<u32>(halves[0]) : Splat<u32>(halves[1]);
  // These codes are mostly converted, not looked up. This way, extending their sign is free.
  if constexpr (kLanes < 1 << kBits) return (words << (32 - kBits - shifts)) >> (32 - kBits);
  return (words >> (shifts % 32)) & ((1U << kBits) - 1);
}

template <int kBits, int kAlignment>
TILE_INLINE void WritePacked(u8* to, Line<u32> codes) {
  const u64 bits = __builtin_reduce_or(Convert<u64>(codes) << Ramp<u64>(0, kBits));
  __builtin_memcpy(to, &bits, kLanes * kBits / 8);
}

// Writes past the caches where it can, which saves reading the old bytes. Another thread may
// read them only after a fence: see Step::streams.
template <typename T>
TILE_INLINE void StreamLine(T* to, Line<T> line) {
  if (sizeof(line) >= 16 && reinterpret_cast<u64>(to) % sizeof(line) == 0) {
    __builtin_nontemporal_store(line, reinterpret_cast<Line<T>*>(to));
    asm volatile("");  // Or the compiler would merge the two stores into a plain one.
  } else {
    WriteLine(to, line);
  }
}

inline constexpr u64 kCacheLine = 64;

// Never faults, whatever the address.
TILE_INLINE void Prefetch(u64 address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

// The same, as far as the second cache, which can have more lines on their way.
TILE_INLINE void PrefetchFar(u64 address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

// For a loop that calls it on every line of many pages, in order. Some processors read a few pages
// side by side much faster than one after another, so the calls take turns among the next few.
TILE_INLINE void PrefetchInSequence(u64 address) {
#ifdef TILE_PAGES_AT_ONCE
  constexpr u64 kPage = 4096;
  constexpr u64 kWindow = TILE_PAGES_AT_ONCE * kPage;
  const u64 page = address * (kPage / kCacheLine) & (kWindow - kPage);
  const u64 line = address / TILE_PAGES_AT_ONCE & (kPage - kCacheLine);
  PrefetchFar((address & -kWindow) + kWindow + page + line);
#else
  Prefetch(address);
#endif
}

template <typename T, typename Position>
TILE_INLINE Line<T> GatherLine(const T* base, Line<Position> positions, Mask lanes) {
  if constexpr (kLanes == 16 && sizeof(T) >= 4) {
    return Select(lanes, __builtin_masked_gather(lanes, positions, base), Line<T>{});
  } else {
    // Lanes that take no part read a zero of their own, which needs no branch.
    static constexpr T kZero = 0;
    const Line<u64> addresses = reinterpret_cast<u64>(base) + (Convert<u64>(positions) * sizeof(T));
    const Line<u64> safe = Select(lanes, addresses, Splat<u64>(reinterpret_cast<u64>(&kZero)));
    Line<T> line;
    TILE_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      line[lane] = *reinterpret_cast<const T*>(safe[lane]);
    }
    return line;
  }
}

// A bit for each lane that takes part.
TILE_INLINE u32 BitsOf(auto lanes) {
  const Mask mask = MaskOf(lanes);
  u32 bits = 0;
  __builtin_memcpy(&bits, &mask, sizeof(mask));
  return bits & ((1U << kLanes) - 1);
}

// Calls `visit(lane)` for the lanes that take part, in order.
TILE_INLINE void ForEachLane(auto lanes, auto visit) {
  for (u32 bits = BitsOf(lanes); bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

// A copy in memory, for a loop that picks lanes at run time. If it indexed the line itself, the
// compiler would store all of that again for each lane.
template <typename T>
TILE_INLINE auto Indexable(Line<T> line) {
  struct {
    TILE_INLINE T operator[](int lane) const { return lanes[lane]; }
    alignas(kCacheLine) T lanes[kLanes];
  } copy;
  WriteLine(copy.lanes, line);
  return copy;
}

// ForEachLane where they are mostly all there. It has a copy of `visit` for each.
TILE_INLINE void ForMostLanes(auto lanes, auto visit) {
  if (Any(Not(MaskOf(lanes)))) return ForEachLane(lanes, visit);
  TILE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) visit(lane);
}

// Returns what was there before.
template <typename T>
TILE_INLINE T AddAtomically(T* place, T addend) {
  return __atomic_fetch_add(place, addend, __ATOMIC_RELAXED);
}

// Replaces `*place` by `change` of it, whatever other cubes do to it meanwhile.
template <typename T>
TILE_INLINE void UpdateAtomically(T* place, auto change) {
  T seen;
  __atomic_load(place, &seen, __ATOMIC_RELAXED);
  T wanted = change(seen);
  while (
      __builtin_memcmp(&wanted, &seen, sizeof(T)) != 0 &&
      !__atomic_compare_exchange(place, &seen, &wanted, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    wanted = change(seen);
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_MEMORY_H_
