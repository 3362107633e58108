// The order family on a GPU, for top-k and for sorting short rows. A cube has one row at a time.
// Entries that may be among the least pile up in shared memory, in any order, and now and then they
// are sorted and cut.
//
// Its plan has what units.h lists, with lines of one lane, and:
//
//   Key                    the type of an entry's key and tag
//   kRankAxis, kWordAxes   the result axis of the ranks, and that of an entry's words if it has two
//   kRanks, kRoom          the most entries that are kept, and that shared memory has room for
//   Term                   a key and a tag, and whether they are kept

#ifndef KERNELS_FAMILIES_CUDA_ORDER_H_
#define KERNELS_FAMILIES_CUDA_ORDER_H_

#include "kernels/tile/cuda/ranks.h"
#include "kernels/tile/cuda/units.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// Every thread of the cube must call each of its functions, but for Offer.
template <typename Plan>
class Shortlist {
 public:
  using Entry = OrderEntry<typename Plan::Key>;

  static constexpr int kStep = Plan::kBlock[Plan::kLineAxis];

  TILE_INLINE explicit Shortlist(const Block<Plan>& block)
      : wanted_(static_cast<u32>(block.box.end[Plan::kRankAxis])) {
    __syncthreads();
    if (threadIdx.x == 0) count() = 0;
    __syncthreads();
  }

  TILE_INLINE void Offer(Entry entry) const {
    if (entry < worst_) entries()[atomicAdd(&count(), 1U)] = entry;
  }

  // Makes room for a step's entries. A first cut comes early, since it turns most others away.
  TILE_INLINE void EndStep() {
    const u32 piled = Count();
    if (piled > Plan::kRoom - kStep || (piled >= 4 * wanted_ && piled >= kLeastToCut)) Cut(piled);
  }

  // Takes the entries of a record, or leaves one.
  TILE_INLINE void Add(u64 records, i64 number) {
    const Entry* record = RecordAt(records, number);
#pragma unroll 1
    for (u32 first = 0; first < wanted_; first += kStep) {
      for (u32 i = first + threadIdx.x; i < first + kStep && i < wanted_; i += Plan::kThreads)
        Offer(record[i]);
      EndStep();
    }
  }
  TILE_INLINE void Save(u64 records, i64 number) {
    const u32 kept = Cut(Count());
    for (u32 i = threadIdx.x; i < wanted_; i += Plan::kThreads)
      RecordAt(records, number)[i] = i < kept ? entries()[i] : Entry::None();
  }

  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block) {
    WriteRanks<Plan::kThreads>(plan, block.box, entries(), Cut(Count()));
  }

 private:
  static constexpr u32 kLeastToCut = 128;

  TILE_INLINE static Entry* entries() { return static_cast<Entry*>(SharedPointer()); }
  TILE_INLINE static u32& count() { return *reinterpret_cast<u32*>(entries() + Plan::kRoom); }
  TILE_INLINE static Entry* RecordAt(u64 records, i64 number) {
    return static_cast<Entry*>(PointerTo(records)) + (number * Plan::kRanks);
  }

  TILE_INLINE static u32 Count() {
    __syncthreads();
    const u32 piled = count();
    __syncthreads();
    return piled;
  }

  // Returns how many entries are left.
  TILE_INLINE u32 Cut(u32 piled) {
    u32 size = 2;
    while (size < piled) size *= 2;
    for (u32 i = piled + threadIdx.x; i < size; i += Plan::kThreads) entries()[i] = Entry::None();
    Sort(size);
    if (piled >= wanted_) {
      piled = wanted_;
      worst_ = entries()[wanted_ - 1];
    }
    if (threadIdx.x == 0) count() = piled;
    __syncthreads();
    return piled;
  }

  // A bitonic network, for a power of two.
  TILE_INLINE static void Sort(u32 size) {
    __syncthreads();
#pragma unroll 1
    for (u32 run = 2; run <= size; run *= 2) {
#pragma unroll 1
      for (u32 gap = run / 2; gap > 0; gap /= 2) {
        for (u32 pair = threadIdx.x; pair < size / 2; pair += Plan::kThreads) {
          const u32 low = (2 * pair) - (pair & (gap - 1));
          const Entry a = entries()[low];
          const Entry b = entries()[low + gap];
          if ((b < a) != ((low & run) == 0)) continue;
          entries()[low] = b;
          entries()[low + gap] = a;
        }
        __syncthreads();
      }
    }
  }

  u32 wanted_;
  Entry worst_ = Entry::None();  // That may still be among the least.
};

template <typename Plan>
TILE_INLINE void Order(Plan& plan, const Launch<Plan, false>& launch) {
  using Units = Units<Plan>;
  using Entry = Shortlist<Plan>::Entry;
  constexpr int kAxis = Plan::kLineAxis;
  constexpr int kRepeats = Plan::kRepeats[kAxis];
  const Slice& slice = launch.slice;
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Shortlist<Plan> list(block);
    if (!block.first) list.Add(slice.carry, blockIdx.x);
    Cursor<Plan, Plan::kReduced> steps(block.box, block.steps.begin);
#pragma unroll 1
    for (i64 left = block.steps.size(); left > 0; --left, steps.Next()) {
      const Point<Plan> first = Units::template First<Plan::kReduced>(steps.at());
      Entry found[kRepeats];
      TILE_UNROLL
      for (int repeat = 0; repeat < kRepeats; ++repeat) {
        // A term beyond the share repeats its first. With no branch, all the loads go out together.
        Point<Plan> at = Units::template Repeat<Plan::kReduced>(first, repeat);
        const bool inside = IsInside<Plan, Plan::kReduced>(at, block.box.end);
        at[kAxis] = inside ? at[kAxis] : block.box.begin[kAxis];
        const auto [entry, kept] = plan.Term(at, AllLanes());
        found[repeat] =
            Any(Both(kept, inside)) ? Entry::Of(entry[0][0], entry[1][0]) : Entry::None();
      }
      TILE_UNROLL
      for (const Entry entry : found) list.Offer(entry);
      if (left > 1) list.EndStep();
    }
    if (block.last && !Plan::kSplits) {
      list.Finish(plan, block);
    } else {
      list.Save(block.last ? slice.partials : slice.carry, block.last ? block.partial : blockIdx.x);
    }
  });
}

template <typename Plan>
TILE_INLINE void Order(Plan& plan, const Launch<Plan, true>& merge) {
  merge.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Shortlist<Plan> list(block);
#pragma unroll 1
    for (i64 i = 0; i < block.partials; ++i)
      list.Add(merge.slice.partials, block.partial + (i * block.partial_stride));
    list.Finish(plan, block);
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_ORDER_H_
