// Sorts entries in the cache. It is a merge sort with no branch on the data, so it takes as long
// whatever their order.

#ifndef KERNELS_TILE_CPU_SORT_H_
#define KERNELS_TILE_CPU_SORT_H_

#include "kernels/tile/entries.h"

namespace tilepool::tile {

// `yes` or `no`, with no branch.
template <typename Entry>
TILE_INLINE Entry Either(bool condition, Entry yes, Entry no) {
  TILE_UNROLL
  for (u64 i = 0; i < sizeof(Entry) / sizeof(i64); ++i)
    no.words[i] = __builtin_unpredictable(condition) ? yes.words[i] : no.words[i];
  return no;
}

inline constexpr int kMostInNetwork = 8;

// Batcher's odd-even network, in registers. It reads all before it writes.
template <typename Entry>
TILE_INLINE void SortFew(const Entry* from, Entry* to, i64 count) {
  constexpr int kPairs[][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                               {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                               {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
  Entry few[kMostInNetwork];
  TILE_UNROLL
  for (int i = 0; i < kMostInNetwork; ++i) few[i] = i < count ? from[i] : Entry::None();
  TILE_UNROLL
  for (const auto& [low, high] : kPairs) {
    const Entry a = few[low];
    const Entry b = few[high];
    few[low] = Either(b < a, b, a);
    few[high] = Either(b < a, a, b);
  }
  TILE_UNROLL
  for (int i = 0; i < kMostInNetwork; ++i) {
    if (i < count) to[i] = few[i];
  }
}

// Merges from both ends at once. The halves are as long as each other, to within one, so neither
// end can run out of either before they meet.
template <typename Entry>
TILE_INLINE void MergeHalves(const Entry* from, Entry* to, i64 count) {
  i64 left = 0;
  i64 right = count / 2;
  i64 last_left = right - 1;
  i64 last_right = count - 1;
  for (i64 i = 0; i < count / 2; ++i) {
    const bool right_is_least = from[right] < from[left];
    to[i] = Either(right_is_least, from[right], from[left]);
    right += right_is_least;
    left += !right_is_least;
    const bool left_is_most = from[last_right] < from[last_left];
    to[count - 1 - i] = Either(left_is_most, from[last_left], from[last_right]);
    last_left -= left_is_most;
    last_right -= !left_is_most;
  }
  if (count % 2 != 0) to[count / 2] = from[left <= last_left ? left : right];
}

// Leaves `entries` sorted, in their place or else in `spare`, which has room for as many.
template <typename Entry>
[[gnu::noinline]] void Sort(Entry* entries, Entry* spare, i64 count, bool in_place = true) {
  if (count <= kMostInNetwork) return SortFew(entries, in_place ? entries : spare, count);
  const i64 half = count / 2;
  Sort(entries, spare, half, !in_place);
  Sort(entries + half, spare + half, count - half, !in_place);
  MergeHalves(in_place ? spare : entries, in_place ? entries : spare, count);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_SORT_H_
