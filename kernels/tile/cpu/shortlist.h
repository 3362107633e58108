// The least entries of a row so far, in an accumulator. The plan has:
//
//   Key         the type of an entry's key and tag
//   kRankAxis   the result axis of the ranks
//   kWordAxes   that of an entry's words, if it has two

#ifndef KERNELS_TILE_CPU_SHORTLIST_H_
#define KERNELS_TILE_CPU_SHORTLIST_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/cpu/sort.h"

namespace tilepool::tile {

// Entries that may be among the least pile up, and when there is no more room they are sorted and
// cut. Most terms of a long row are then turned away by one comparison of their line.
template <typename Plan>
class Shortlist {
 public:
  using Key = Plan::Key;
  using Entry = OrderEntry<Key>;

  // It is number `number` at `lists`. Each takes the room of `step.accumulator_elements` entries.
  TILE_INLINE Shortlist(void* lists, i64 number, const Step& step, const Box<Plan>& box)
      : head_(static_cast<Entry*>(lists) + (number * step.accumulator_elements)),
        room_(step.accumulator_elements - kHead),
        wanted_(box[Plan::kRankAxis].end),
        spare_(static_cast<Entry*>(step.scratch)) {}

  TILE_INLINE void Clear() const {
    count() = 0;
    worst() = Entry::None();
  }

  // Finds a first bound without keeping anything, since a row's first entries would all be kept
  // and most of them cut. If the terms are dealt into piles, the least key of each pile is a
  // term's, so the last of as many of those as are wanted is a bound. `for_each_line(terms, visit)`
  // calls `visit(keys)` for the lines of at most that many terms.
  TILE_INLINE void Estimate(i64 terms, auto for_each_line) const {
    constexpr i64 kTermsPerRank = 128;
    const i64 lines = Least(Pieces(2 * wanted_, kLanes), room_ / kLanes);
    if (lines * kLanes < wanted_ || terms < 2 * lines * kLanes) return;
    auto* least = reinterpret_cast<Line<Key>*>(spare_);
    for (i64 line = 0; line < lines; ++line) least[line] = Splat<Key>(Entry::None().key());
    i64 line = 0;
    for_each_line(Least(terms, kTermsPerRank * wanted_), [&](Line<Key> keys) TILE_LAMBDA {
      least[line] = keys < least[line] ? keys : least[line];
      line = line + 1 == lines ? 0 : line + 1;
    });
    for (i64 i = 0; i < lines * kLanes; ++i)
      entries()[i] = Entry::Of(reinterpret_cast<const Key*>(least)[i], -1);
    Sort(entries(), spare_, lines * kLanes);
    worst() = entries()[wanted_ - 1];
  }

  // No greater key can be among the least.
  [[nodiscard]] TILE_INLINE Key bound() const { return worst().key(); }

  TILE_INLINE void Offer(Entry entry) const {
    entries()[count()] = entry;
    count() += entry < worst();
    if (count() == room_) Cut();
  }

  TILE_INLINE void Offer(Line<Key> keys, Line<Key> tags, Mask lanes) const {
    if constexpr (kSame<Key, i32>) {
      if (!Any(Not(lanes)) && count() + kLanes < room_) {
        WriteLine(entries()[count()].words, (Convert<i64>(keys) << 32) | Convert<i64>(tags));
        count() += kLanes;
        return;
      }
    }
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA { Offer(Entry::Of(keys[lane], tags[lane])); });
  }

  // Takes the entries of the list that is `bytes` further on.
  TILE_INLINE void Merge(i64 bytes) const {
    const Entry* other = head_ + (bytes / static_cast<i64>(sizeof(Entry)));
    for (i64 i = 0; i < other->words[0]; ++i) Offer(other[kHead + i]);
  }

  // Calls `write(at, lanes, words)` for each line of the box's ranks, in the row at `row`.
  TILE_INLINE void Drain(const Box<Plan>& box, const Point<Plan>& row, auto write) const {
    Cut();
    constexpr List kAxes = Plan::kWordAxes.Then({Plan::kRankAxis});
    ForEachLine<kAxes, Plan::kPeels>(box, row, [&](auto at, auto lanes) TILE_LAMBDA {
      const i64 first = at[Plan::kRankAxis];
      Line<i64> words = Splat<i64>(-1);
      if constexpr (kSame<Key, i32>) {
        const Mask exist = FirstLanes(count() - first);
        words = Select(exist, ReadLine(entries()[first].words, exist), words);
      } else {
        for (int lane = 0; lane < Least(count() - first, kLanes); ++lane)
          words[lane] = entries()[first + lane].words[at[Plan::kWordAxes[0]]];
      }
      write(at, lanes, words);
    });
  }

 private:
  static constexpr int kHead = 2;  // Entries' room, for the count and the worst that may count.

  [[nodiscard]] TILE_INLINE i64& count() const { return head_[0].words[0]; }
  [[nodiscard]] TILE_INLINE Entry& worst() const { return head_[1]; }
  [[nodiscard]] TILE_INLINE Entry* entries() const { return head_ + kHead; }

  TILE_INLINE void Cut() const {
    Sort(entries(), spare_, count());
    if (count() < wanted_) return;
    count() = wanted_;
    worst() = entries()[wanted_ - 1];
  }

  Entry* head_;
  i64 room_;
  i64 wanted_;
  Entry* spare_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_SHORTLIST_H_
