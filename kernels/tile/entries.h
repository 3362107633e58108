// What the order family sorts: a signed key, and a tag that tells equal keys apart. Both have the
// type `Key`. A tag of -1 comes last, and stands for no term. Results are an entry's i64 words.

#ifndef KERNELS_TILE_ENTRIES_H_
#define KERNELS_TILE_ENTRIES_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

template <typename Key>
struct OrderEntry;

template <>
struct OrderEntry<i32> {
  TILE_INLINE static OrderEntry Of(i32 key, i32 tag) {
    return {{static_cast<i64>((static_cast<u64>(key) << 32) | static_cast<u32>(tag))}};
  }
  TILE_INLINE static OrderEntry None() { return {{kLargestI64}}; }

  [[nodiscard]] TILE_INLINE i32 key() const { return static_cast<i32>(words[0] >> 32); }
  TILE_INLINE bool operator<(OrderEntry other) const { return words[0] < other.words[0]; }

  i64 words[1];
};

template <>
struct OrderEntry<i64> {
  TILE_INLINE static OrderEntry Of(i64 key, i64 tag) { return {{key, tag}}; }
  TILE_INLINE static OrderEntry None() { return {{kLargestI64, -1}}; }

  [[nodiscard]] TILE_INLINE i64 key() const { return words[0]; }
  TILE_INLINE bool operator<(OrderEntry other) const {
    const bool by_tag = static_cast<u64>(words[1]) < static_cast<u64>(other.words[1]);
    return words[0] == other.words[0] ? by_tag : words[0] < other.words[0];
  }

  i64 words[2];
};

// The values that a digit of a radix sort can have.
inline constexpr int kDigitBins = 256;

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_ENTRIES_H_
